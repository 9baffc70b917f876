// What would be changed and why. A plan is data: printing it and applying it are separate jobs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "retime/model/finding.hpp"
#include "retime/model/host.hpp"

namespace retime {

enum class Field { bound, flops, dcf };

// The element's name in the client's files.
std::string_view to_string(Field field);

struct ValueId {
    Field field = Field::bound;
    std::string project;
    std::string target;  // a workunit's name, a version's key, or the project's URL
    auto operator<=>(const ValueId&) const = default;
};

// The `flops` that is in force for this task.
ValueId flops_id_of(const Project& project, const Task& task);

// Every value that we might edit.
std::map<ValueId, double> values_of(const std::vector<Project>& projects);

struct Change {
    ValueId id;
    double old_value = 0;
    double new_value = 0;
    std::string reason;
    Span span;
    bool in_app_info = false;
    bool is_final = false;  // a later undo is to leave it
};

// An unstarted task's change of version.
struct Move {
    TaskId task;
    std::string from;  // the old version's label
    AppVersion to;
    Seconds old_limit{};
    Seconds new_limit{};
};

// Gives each task its new version, and leaves the limits as they are.
void apply_moves(Host& host, const std::vector<Move>& moves);

// An <exclude_gpu> rule that keeps one app off one card.
struct ExcludeGpu {
    std::string project;
    std::string app;
    CardId card;
    auto operator<=>(const ExcludeGpu&) const = default;
};

// What we noted as we added a rule.
struct RuleNote {
    WallTime added{};
    std::string reason;
};

enum class Basis { speed, observed, progress };

constexpr std::string_view description_of(Basis basis) {
    return std::array{"card speed", "observed runs", "its progress"}.at(
        static_cast<std::size_t>(basis));
}

struct Risk {
    TaskId task;
    Seconds limit{};
    Seconds expected{};
    std::optional<CardId> card;
    Basis basis = Basis::speed;

    // How long a fix can wait if nobody is watching, and if somebody is. Neither is set for a task
    // that is safe for as long as it stays as it is.
    std::optional<Seconds> fix_within;
    std::optional<Seconds> watch_for;
    bool is_safe_where_it_runs = false;

    double headroom() const { return limit / expected; }

    // If it runs on that card with that limit. Otherwise it is only too close for comfort.
    bool will_be_aborted() const { return expected > limit && !is_safe_where_it_runs; }
};

struct RunningTask {
    TaskId task;
    std::optional<CardId> card;
    Seconds elapsed{};
    std::optional<Seconds> expected;  // in all, and on this card
    std::optional<Seconds> limit;
};

struct CardHeadroom {
    double headroom = 0;      // the least among the app's tasks
    std::size_t samples = 0;  // the real runs that it rests on
};

// What the `flops` that an app version came with describes.
enum class FlopsBasis {
    best_card,     // the server scaled it from the peak of BOINC's "best" card
    host_average,  // the server learnt it from this host's results
    no_card,       // it is a guess from the speed of the CPU
    not_learnt,    // it stays as it is, whatever the results
};

constexpr std::string_view to_string(FlopsBasis basis) {
    return std::array{"best-card", "host-average", "no-card", "not-learnt"}.at(
        static_cast<std::size_t>(basis));
}

struct AppHeadroom {
    std::string project;
    std::string project_name;
    std::string version;
    std::size_t tasks = 0;
    std::size_t tasks_at_risk = 0;
    Seconds work_left{};
    std::map<CardId, CardHeadroom> cards;   // those that its tasks can be given
    double min_headroom = 0;                // its project's
    std::optional<FlopsBasis> flops_basis;  // none for CPU work
};

struct Plan {
    std::vector<Change> changes;
    std::vector<Risk> risks;
    std::vector<AppHeadroom> apps;
    bool estimates_off = false;
    Findings findings;
    std::vector<Move> moves;
    std::vector<RunningTask> running;
    bool needs_restart = false;  // for something that is not among its edits

    bool has_edits() const { return !changes.empty() || !moves.empty(); }

    void drop_edits() {
        changes.clear();
        moves.clear();
    }

    // For a task that is held to an older, shorter limit, a restart may be the whole cure.
    bool has_work() const {
        return has_edits() || needs_restart ||
               std::ranges::count(risks, Basis::progress, &Risk::basis) > 0;
    }
};

}  // namespace retime
