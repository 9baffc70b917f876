#include "retime/plan/resume_order.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "retime/plan/eligibility.hpp"
#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

std::vector<CardId> cards_open_to(const Host& host, const GpuAssignment& assignment) {
    std::vector<CardId> cards;
    with_task(host, assignment.task, [&](const Project& project, const Task& task) {
        cards = eligible_cards(host.cards, project, project.versions[task.version],
                               project.resources_of(task));
    });
    return cards;
}

// It may leave its card free before the later waves have been seated.
bool is_about_to_end(const Host& host, const GpuAssignment& assignment) {
    constexpr Seconds time_to_resume_all{60};
    bool ending = false;
    with_task(host, assignment.task, [&](const Project&, const Task& task) {
        const auto projected = task.progress ? projected_time(*task.progress) : std::nullopt;
        ending = projected && *projected - task.progress->elapsed < time_to_resume_all;
    });
    return ending;
}

// The cards that the client would choose before the seat's own.
void exclude_earlier_cards(const Host& host, const GpuAssignment& assignment,
                           const std::map<CardId, double>& load, ResumeStep& step) {
    for (const CardId card : cards_open_to(host, assignment)) {
        if (card.device_num > assignment.cards.back() ||
            std::ranges::count(assignment.cards, card.device_num) > 0) {
            continue;
        }
        const double taken = load.contains(card) ? load.at(card) : 0;
        const bool has_room = taken + std::min(assignment.gpus, 1.0) <= 1;
        if (has_room && std::ranges::count(step.excluded_gpus, card) == 0)
            step.excluded_gpus.push_back(card);
    }
}

}  // namespace

bool can_return(const Host& host, const GpuAssignment& assignment,
                const std::vector<GpuAssignment>& others) {
    const auto open = cards_open_to(host, assignment);
    const auto has_room = [&](int card) {
        double load = 0;
        for (const GpuAssignment& other : others) {
            if (other.vendor == assignment.vendor && std::ranges::count(other.cards, card) > 0) {
                load += std::min(other.gpus, 1.0);
            }
        }
        return load + std::min(assignment.gpus, 1.0) <= 1 &&
               std::ranges::count(open, CardId{assignment.vendor, card}) > 0;
    };
    return std::ceil(assignment.gpus) == static_cast<double>(assignment.cards.size()) &&
           std::ranges::all_of(assignment.cards, has_room);
}

std::vector<ResumeStep> plan_resume_order(const Host& host,
                                          std::vector<GpuAssignment> assignments) {
    std::map<std::pair<Vendor, std::vector<int>>, std::vector<GpuAssignment>> by_cards;
    for (GpuAssignment& assignment : assignments) {
        std::ranges::sort(assignment.cards);
        by_cards[{assignment.vendor, assignment.cards}].push_back(std::move(assignment));
    }

    // Vendors do not compete for cards, so each wave serves one card of every vendor.
    std::vector<ResumeStep> resume_order;
    std::map<Vendor, std::size_t> steps_used;
    std::map<CardId, double> load;
    for (const auto& [place, group] : by_cards) {
        const std::size_t index = steps_used[place.first]++;
        if (index == resume_order.size()) resume_order.emplace_back();
        for (const GpuAssignment& assignment : group)
            exclude_earlier_cards(host, assignment, load, resume_order[index]);
        for (const GpuAssignment& assignment : group) {
            const double share =
                is_about_to_end(host, assignment) ? 0 : std::min(assignment.gpus, 1.0);
            for (const int card : assignment.cards) load[{assignment.vendor, card}] += share;
            resume_order[index].assignments.push_back(assignment);
        }
    }
    return resume_order;
}

}  // namespace retime::plan
