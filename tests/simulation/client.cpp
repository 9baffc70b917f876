#include "client.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "retime/plan/limits.hpp"

namespace retime::simulation {
namespace {

constexpr Flops server_flops{100 * giga};
constexpr double server_headroom = 10;
constexpr Seconds day = std::chrono::hours{24};
constexpr Seconds checkpoint_period{60};
constexpr double contended_share = 1.0 / 3;

// The client tops its queue up to a day's work when a quarter of that has gone.
constexpr Seconds full_queue = day;
constexpr Seconds low_queue = day * 0.75;

double corrected_dcf(double dcf, double overrun) {
    return std::clamp(overrun > dcf * 1.1 ? overrun : dcf + 0.1 * (overrun - dcf), 0.01, 100.0);
}

}  // namespace

Client::Client(HostModel model, unsigned seed)
    : model_(std::move(model)), random_(seed), ended_on_(model_.cards.size()) {
    for (const CardModel& card : model_.cards) {
        const CardId id{Vendor::nvidia, static_cast<int>(host_.cards.size())};
        const Flops speed{1000 * giga / card.probed_slowdown};
        host_.cards.push_back({id, "card", speed});
        speeds_[id] = {Source::measured, speed};
    }
    const Resources needs{Vendor::nvidia, 1.0 / model_.tasks_per_card, 1, {server_flops, {1, 1}}};
    host_.projects.push_back(
        {.url = "project", .versions = {{"app", 100, "cuda", "linux", needs}}});
}

bool Client::advance() {
    if (true_work_left() < low_queue) fetch();
    bool changed = start_tasks();
    for (std::size_t i = jobs_.size(); i-- > 0;) {
        if (const auto how = project().tasks[i].progress ? run(i) : std::nullopt) {
            end(i, *how);
            changed = true;
        }
    }
    clock_ += tick;
    queue_integral_ += static_cast<double>(jobs_.size()) * tick.count();
    return changed;
}

void Client::fetch() {
    project().versions.front().resources.flops.value = server_flops;
    const Ops estimate = model_.task_time * server_flops;
    while (true_work_left() < full_queue) {
        const double normal =
            std::sqrt(-2 * std::log(1 - uniform())) * std::cos(2 * std::numbers::pi * uniform());
        const double hardness = uniform() < model_.hard_share ? 2 + 4 * uniform() : 1;
        const std::string name = "task" + std::to_string(fetched_++);
        project().tasks.push_back({name, jobs_.size()});
        project().workunits.push_back(
            {name, "app", estimate, {Ops{estimate.value * server_headroom}, {1, 1}}});
        jobs_.push_back({model_.task_time * std::exp(0.15 * normal) * hardness});
    }
}

bool Client::start_tasks() {
    bool started = false;
    std::vector<int> load(model_.cards.size());
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
        auto& progress = project().tasks[i].progress;
        if (!progress) {
            const auto free = std::ranges::find_if(
                load, [&](int tasks) { return tasks < model_.tasks_per_card; });
            if (free == load.end()) break;
            progress = Progress{.card = static_cast<int>(free - load.begin()),
                                .in_this_process = Seconds{},
                                .is_executing = true};
            reset_limit(i);
            started = true;
        }
        ++load[*progress->card];
    }
    return started;
}

std::optional<TaskEnd> Client::run(std::size_t index) {
    Job& job = jobs_[index];
    Progress& progress = *project().tasks[index].progress;
    const bool contended = std::fmod(clock_ / day, 1) > 1 - contended_share;
    progress.fraction_done += tick / (job.work * model_.cards[*progress.card].slowdown *
                                      (contended ? model_.contention : 1));
    progress.fraction_done_at = progress.elapsed += tick;
    *progress.in_this_process += tick;
    tally_.busy += tick;
    if (progress.elapsed - progress.saved >= checkpoint_period) {
        progress.saved = progress.elapsed;
        job.saved_fraction = progress.fraction_done;
    }
    if (progress.fraction_done >= 1) return TaskEnd{0, progress.elapsed};
    if (progress.elapsed > job.limit) return TaskEnd{197, progress.elapsed};
    return std::nullopt;
}

void Client::end(std::size_t index, const TaskEnd& how) {
    Project& owner = project();
    const Task& task = owner.tasks[index];
    if (how.exit_status == 0) {
        ++tally_.finished;
        owner.dcf.value = corrected_dcf(
            owner.dcf.value,
            how.elapsed / (owner.workunits[index].estimate / owner.resources_of(task).flops.value));
    } else {
        ++tally_.aborts;
        tally_.lost += how.elapsed;
    }
    ++ended_on_[*task.progress->card];
    reports_[{owner.url, task.name}] = how;
    const auto at = static_cast<std::ptrdiff_t>(index);
    jobs_.erase(jobs_.begin() + at);
    owner.workunits.erase(owner.workunits.begin() + at);
    owner.tasks.erase(owner.tasks.begin() + at);
    for (std::size_t i = index; i < jobs_.size(); ++i) owner.tasks[i].workunit = i;
}

void Client::reset_limit(std::size_t index) {
    jobs_[index].limit = plan::effective_limit(project().workunits[index].bound.value,
                                               project().versions.front().resources.flops.value);
}

void Client::restart(Seconds outage) {
    ++tally_.restarts;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
        auto& progress = project().tasks[i].progress;
        if (!progress) continue;
        tally_.lost += outage + progress->elapsed - progress->saved;
        progress->fraction_done_at = progress->elapsed = progress->saved;
        progress->fraction_done = jobs_[i].saved_fraction;
        progress->in_this_process = Seconds{};
        reset_limit(i);
    }
}

void Client::apply(const std::vector<Change>& changes) {
    for (const Change& change : changes) {
        if (change.id.field == Field::dcf) {
            project().dcf.value = change.new_value;
        } else if (change.id.field == Field::flops) {
            project().versions.front().resources.flops.value = Flops{change.new_value};
        } else {
            std::ranges::find(project().workunits, change.id.target, &Workunit::name)->bound.value =
                Ops{change.new_value};
        }
    }
}

double Client::turnovers() const {
    return (tally_.finished + tally_.aborts) / (queue_integral_ / clock_.count());
}

int Client::fewest_ended_on_a_card() const {
    return std::ranges::min(ended_on_);
}

// In seconds of the best card's work a second, over a whole day.
double Client::total_speed() const {
    double speed = 0;
    for (const CardModel& card : model_.cards) speed += model_.tasks_per_card / card.slowdown;
    return speed * (1 - contended_share + contended_share / model_.contention);
}

Seconds Client::true_work_left() const {
    Seconds work{};
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
        const auto& progress = host_.projects.front().tasks[i].progress;
        work += jobs_[i].work * (progress ? 1 - progress->fraction_done : 1);
    }
    return work / total_speed();
}

Seconds Client::estimated_work_left() const {
    const Project& owner = host_.projects.front();
    Seconds time{};
    for (const Task& task : owner.tasks) {
        time += owner.workunits[task.workunit].estimate / owner.resources_of(task).flops.value *
                (task.progress ? 1 - task.progress->fraction_done : 1);
    }
    return time * owner.dcf.value /
           static_cast<double>(model_.cards.size() * model_.tasks_per_card);
}

}  // namespace retime::simulation
