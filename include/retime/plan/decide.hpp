// Whether a plan is worth a restart, and when. docs/safety.md explains the rule with an example.
#pragma once

#include <map>
#include <set>

#include "retime/model/error.hpp"
#include "retime/plan/planner.hpp"

namespace retime::plan {

// The longest that `watch` goes without planning.
inline constexpr Seconds watch_interval{120};

// What makes a plan worth a restart.
enum class Trigger {
    any_change,  // undo, move and --force
    any_risk,    // fix, which cannot count on a later run; also wrong estimates, once a day
    horizon,     // a task could fail before the next run
    watch,       // a task is seen to be in trouble
};

struct RestartPolicy {
    Trigger trigger = Trigger::any_risk;
    Policy limits;       // for each project's max-loss
    Seconds patience{};  // how much longer this run may wait

    // How soon somebody looks again once this run has given up: at once under `watch`.
    std::optional<Seconds> next_run;
};

// What the host's files do not show.
struct ClientFacts {
    bool is_running = false;
    bool is_calling_server = false;
    std::optional<WallTime> last_restart;
    bool has_idle_cards = false;  // we have paused them, so no later run's moment is worth having

    // What an earlier decision to wait has put in force.
    bool has_hold = false;
    std::map<TaskId, std::vector<CardId>> paused;  // with the cards that they left
    Seconds paused_for{};
};

// What to keep from running during a wait.
struct Hold {
    std::set<ExcludeGpu> excluded;  // unlike a suspension, a rule does not block work fetch
    std::set<TaskId> suspended;

    bool empty() const { return excluded.empty() && suspended.empty(); }
};

enum class Action {
    nothing,
    edit,     // the client is stopped
    restart,  // now
    wait,     // with the hold in force, and decide again
    defer,    // a restart is due, but this run is out of patience
};

struct Decision {
    Action action = Action::nothing;

    // Over all tasks: the work that a restart now would discard, and that aborts would lose.
    Seconds discarded{};
    Seconds at_stake{};
    std::set<TaskId> doomed;  // the started tasks that those aborts would end
    bool is_rescue = false;   // it discards more than is allowed with no task about to be aborted
    bool is_urgent = false;   // there is no time to measure the cards first
    Seconds first_abort_on_cpu = Seconds::max();  // which a pause of GPU work does not put off

    // For `wait` and `defer`.
    std::optional<Error> obstacle;
    bool is_withheld = false;  // an abort is coming, and no moment before it is worth a restart
    Hold hold;
};

Decision decide(const Plan& plan, const Host& host, const ClientFacts& client,
                const RestartPolicy& policy, WallTime now);

// Why GPU work should not be paused now, if that would discard more than max-loss of a task's work.
std::optional<Error> obstacle_to_pause(const Host& host, const Policy& limits);

// The plan's part in each Trigger: any_risk, horizon and watch.
bool justifies_restart(const Plan& plan, std::optional<WallTime> last_restart, WallTime now);
bool is_due_within(const Plan& plan, Seconds horizon);
bool is_due_now(const Plan& plan, const Host& host);

// How long until some run must make these changes; none if no task could fail.
std::optional<Seconds> next_fix_within(const Plan& plan);

// When the watcher should plan again, if no task starts or ends first.
Seconds next_pass(const Plan& plan, const Host& host);

// Gives each started task its checkpoint period, from `records`, and brings those up to date. Call
// it before record_runs, which forgets how far each task had got when it was last seen. Returns
// whether the records changed.
bool learn_checkpoints(Host& host, CheckpointRecords& records);

}  // namespace retime::plan
