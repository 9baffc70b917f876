#include "casualties.hpp"

#include "checks.hpp"
#include "retime/boinc/installation.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

constexpr Seconds memory_span = std::chrono::days{7};

// By BOINC's exit codes. Before 7.0.27, all three limits shared one.
std::optional<Cause> cause_of(int exit_status, std::string_view output) {
    switch (exit_status) {
        case 196: return Cause::disk_limit;
        case 197: return Cause::time_limit;
        case 198: return Cause::memory_limit;
        case -177:
            if (contains(output, "disk usage")) return Cause::disk_limit;
            if (contains(output, "memory exceeded")) return Cause::memory_limit;
            return contains(output, "time exceeded") ? std::optional{Cause::time_limit}
                                                     : std::nullopt;
        case 0:
        case 194:   // aborted by the client
        case 199:   // aborted as the client quit
        case 200:   // not started by its deadline
        case 201:   // its card has gone
        case 202:   // aborted by the project
        case 203:   // aborted by the user
        case -186:  // a download failed
        case -187:  // an upload failed
        case -197:  // aborted by the user, on an old client
            return std::nullopt;
        case -185: return Cause::not_started;
        default: return Cause::app;
    }
}

bool blames_kernel_image(std::string_view output) {
    return contains(output, "no kernel image") || contains(output, "nokernelimage") ||
           contains(output, "no_binary_for_gpu") || contains(output, "invalid device function");
}

// Many apps print their card's name. Some print every card's, which tells nothing.
std::optional<CardId> card_named_in(std::string_view output, const std::vector<Card>& cards) {
    std::vector<Card> named = cards;
    std::erase_if(named, [&](const Card& card) {
        return card.name.empty() || !contains(output, lower_case(card.name));
    });
    return named.size() == 1 ? std::optional{named.front().id} : std::nullopt;
}

struct Occupant {
    CardId card;
    double share = 0;
    WallTime since;
};

std::vector<Occupant> occupants_of_cards(const Case& facts) {
    std::vector<Occupant> occupants;
    for (const Project& project : facts.host().projects) {
        for (const Task& task : project.tasks) {
            if (const auto card = present_card(project, task)) {
                occupants.push_back(
                    {*card, project.resources_of(task).gpus,
                     facts.now - task.progress->in_this_process.value_or(Seconds{})});
            }
        }
    }
    return occupants;
}

// A failing card works through the queue while the good ones stay busy with one task each.
std::optional<CardId> only_free_card(const std::vector<Occupant>& occupants,
                                     std::vector<Card> cards, double share, WallTime started) {
    std::map<CardId, double> taken;
    for (const Occupant& occupant : occupants) {
        if (occupant.since < started) taken[occupant.card] += occupant.share;
    }
    constexpr double whole_card = 1 + 1e-6;
    std::erase_if(cards, [&](const Card& card) { return taken[card.id] + share > whole_card; });
    return cards.size() == 1 ? std::optional{cards.front().id} : std::nullopt;
}

const AppVersion* only_version_of(const Project& project, const std::string& app) {
    if (std::ranges::count(project.versions, app, &AppVersion::app) != 1) return nullptr;
    return &*std::ranges::find(project.versions, app, &AppVersion::app);
}

class Inquest {
public:
    Inquest(const Case& facts, const Project& project)
        : facts_(facts), project_(project), occupants_(occupants_of_cards(facts)) {}

    std::vector<Casualty> run() && {
        for (const Task& task : project_.tasks) {
            if (!task.finished || task.end.exit_status == 0) continue;
            add(task.name, task.end, &project_.versions[task.version],
                lower_case(boinc::error_output_of(facts_.files, task)));
        }
        for (const auto& [task, end] : facts_.reported) {
            if (task.project == project_.url) {
                add(task.name, end, only_version_of(project_, end.app), "");
            }
        }
        for (const TaskRun& run : project_.runs) add(run);

        std::vector<Casualty> casualties;
        for (auto& [name, casualty] : found_) {
            if (casualty) casualties.push_back(std::move(*casualty));
        }
        return casualties;
    }

private:
    void add(const std::string& task, const TaskEnd& end, const AppVersion* version,
             std::string_view output) {
        std::optional<Casualty>& casualty = found_[task];
        const auto cause = cause_of(end.exit_status, output);
        if (casualty || !cause) return;
        casualty = {task,
                    *cause,
                    end.elapsed,
                    version,
                    {},
                    blames_kernel_image(output),
                    end.exit_status,
                    version != nullptr ? version->app : end.app};
        if (version == nullptr || *cause == Cause::not_started) return;
        // Also cards that have been excluded since, lest their failures be laid on the others.
        std::vector<Card> cards = facts_.host().cards;
        std::erase_if(cards, [&](const Card& card) {
            return card.id.vendor != version->resources.vendor || card.use != CardUse::used;
        });
        casualty->card = card_named_in(output, cards);
        if (!casualty->card && version->resources.gpus <= 1) {
            casualty->card =
                only_free_card(occupants_, cards, version->resources.gpus, end.at - end.elapsed);
        }
    }

    // What we saw for ourselves outranks any inference.
    void add(const TaskRun& run) {
        const bool went_wrong =
            run.outcome == TaskOutcome::failed || run.outcome == TaskOutcome::timed_out;
        if (!went_wrong || facts_.now - run.seen > memory_span) return;
        const Cause cause = run.outcome == TaskOutcome::failed ? Cause::app : Cause::time_limit;
        auto& casualty =
            found_.try_emplace(run.task, Casualty{run.task, cause, run.elapsed}).first->second;
        if (!casualty) return;
        const auto version = std::ranges::find(project_.versions, run.version, key_of);
        if (version != project_.versions.end()) casualty->version = &*version;
        const auto card = std::ranges::find(facts_.host().cards, run.card, &Card::id);
        if (card != facts_.host().cards.end() && card->name == run.card_name) {
            casualty->card = run.card;
        }
    }

    const Case& facts_;
    const Project& project_;
    std::vector<Occupant> occupants_;
    std::map<std::string, std::optional<Casualty>> found_;  // empty for an end that was no failure
};

}  // namespace

std::vector<Casualty> casualties_of(const Case& facts, const Project& project) {
    return Inquest{facts, project}.run();
}

}  // namespace retime::doctor
