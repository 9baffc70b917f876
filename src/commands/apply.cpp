#include "retime/commands/apply.hpp"

#include <algorithm>

#include "retime/commands/measure.hpp"
#include "retime/restart/checks.hpp"

namespace retime::commands {
namespace {

using plan::Action;
using plan::Trigger;

constexpr Seconds poll_interval{0.5};

// The checks can take seconds, and what they look at seldom changes.
constexpr Seconds checks_last{60};
constexpr Seconds reading_lasts{0.5};

constexpr Seconds longest_wait_with_idle_cards{30};

// A long queue's changes are slow to copy.
void lend_edits(Plan& plan, const std::function<void(const boinc::Edits&)>& use) {
    boinc::Edits edits{.changes = std::move(plan.changes), .moves = plan.moves};
    const auto failure = failure_of([&] { use(edits); });
    plan.changes = std::move(edits.changes);
    if (failure) throw Error{*failure};
}

class Applying {
public:
    Applying(DataDir& dir, client::ClientState state, const Planner& planner, Trigger trigger,
             bool measures)
        : dir_(dir),
          client_(dir.context.client),
          clock_(dir.context.clock),
          executor_(*dir.executor),
          state_(std::move(state)),
          planner_(planner),
          trigger_(trigger),
          measures_(measures && !dir.is_dry_run()) {
        const bool may_wait = !dir.is_dry_run() && trigger != Trigger::watch;
        deadline_ = clock_.monotonic() + (may_wait ? dir.options.restart.wait : Seconds{});
        if (trigger == Trigger::watch) next_run_ = Seconds{};
        if (trigger == Trigger::horizon) next_run_ = dir.options.restart.horizon;
    }

    ApplyResult run() && {
        result_.error = executor_.then_finish([&] {
            const bool was_running = state_.process.has_value();
            while (!take_a_step()) {
                state_ = dir_.read();
                dir_.keep_records();
                if (!was_running || state_.process) continue;
                result_.plan.drop_edits();
                throw Error(Failure::deferred,
                            "someone else stopped BOINC meanwhile, so nothing was changed",
                            "run the same command again");
            }
        });
        if (!executor_.effects().changes.empty())
            result_.plan.changes = executor_.effects().changes;
        if (trigger_ == Trigger::watch && result_.decision.action != Action::restart) {
            result_.state = std::move(state_);
        }
        return std::move(result_);
    }

private:
    // False if the client is to be read again.
    bool take_a_step() {
        decide(state_.host());
        const plan::Decision& decision = result_.decision;
        result_.poll = {state_, decision.action == Action::wait};
        result_.next_pass = plan::next_pass(result_.plan, state_.host());
        if (decision.action == Action::nothing) return true;

        const Seconds read_at = clock_.monotonic();
        Journal way_back;
        if (const auto refusal = failure_of([&] { way_back = check(); })) {
            executor_.refuse(*refusal);
            return true;
        }
        const bool is_stale = state_.process && clock_.monotonic() - read_at > reading_lasts;
        if (is_stale && !std::exchange(has_read_again_, true) && !dir_.is_dry_run()) return false;

        switch (decision.action) {
            case Action::edit:
                lend_edits(result_.plan,
                           [&](const auto& edits) { executor_.edit(state_.files, edits); });
                break;
            case Action::restart: restart(way_back); break;
            case Action::wait: return wait();
            default: executor_.refuse(*decision.obstacle);
        }
        return true;
    }

    void decide(const Host& host) {
        result_.plan = planner_(state_.files, dir_.speeds.of(host.cards));
        const plan::RestartPolicy policy{trigger_, dir_.options.policy,
                                         deadline_ - clock_.monotonic(), next_run_};
        result_.decision = plan::decide(result_.plan, host, facts(), policy, clock_.now());
        if (result_.decision.action == Action::nothing) result_.plan.drop_edits();
    }

    plan::ClientFacts facts() const {
        plan::ClientFacts facts{state_.process.has_value(), state_.is_calling_server,
                                dir_.store.last_restart(), has_idle_cards_};
        const Journal* journal = executor_.journal();
        if (journal == nullptr || !state_.process || journal->client != state_.process->id) {
            return facts;
        }
        facts.has_hold = !journal->excluded_by_us.empty() || !journal->suspended_by_us.empty();
        if (journal->tasks_paused_at) facts.paused_for = clock_.now() - *journal->tasks_paused_at;
        for (const TaskId& task : journal->paused_by_us) facts.paused[task];
        for (const ResumeStep& step : journal->resume_order) {
            for (const GpuAssignment& assignment : step.assignments) {
                const auto paused = facts.paused.find(assignment.task);
                if (paused == facts.paused.end()) continue;
                for (const int card : assignment.cards) {
                    paused->second.push_back({assignment.vendor, card});
                }
            }
        }
        return facts;
    }

    // Refusals come before any wait, which would otherwise be for nothing. A watcher that only
    // goes on waiting has no need of them.
    Journal check() {
        const plan::Decision& decision = result_.decision;
        if (trigger_ == Trigger::watch && decision.action == Action::wait &&
            !is_new(decision.hold)) {
            return {};
        }
        if (!checked_at_ || clock_.monotonic() - *checked_at_ > checks_last ||
            (state_.process && state_.process->id != checked_process_)) {
            if (state_.process) {
                service_ = restart::check_restart(client_, state_);
                checked_process_ = state_.process->id;
            }
            lend_edits(result_.plan,
                       [&](const auto& edits) { client_.check_edits(state_.files, edits); });
            checked_at_ = clock_.monotonic();
            has_read_again_ = false;
        }
        if (!state_.process) return {};
        restart::check_files(state_);
        if (decision.action == Action::restart && !decision.is_urgent &&
            std::exchange(measures_, false)) {
            has_cards_to_measure_ = choose_cards(dir_, state_, Cards::unknown);
        }
        const bool may_change_cards =
            dir_.options.restart.allow_card_change || is_worth_a_change_of_card();
        return restart::way_back(state_, executor_.journal(), service_,
                                 may_change_cards ? &dir_.findings : nullptr);
    }

    // At worst, a task that goes to another card fails there.
    bool is_worth_a_change_of_card() const {
        const plan::Decision& decision = result_.decision;
        if (decision.at_stake <= Seconds{}) return false;
        Findings unheeded;
        const Journal journal = restart::way_back(state_, executor_.journal(), service_, &unheeded);
        std::set<TaskId> at_no_cost = decision.doomed;
        for (const ResumeStep& step : journal.resume_order) {
            for (const GpuAssignment& kept : step.assignments) at_no_cost.insert(kept.task);
        }
        Seconds cost = decision.discarded;
        for (const client::ActiveTask& task : state_.active) {
            if (task.in_memory && !at_no_cost.contains(task.id) &&
                client::runs_on_gpu(state_.host(), task.id)) {
                cost += task.elapsed;
            }
        }
        return cost < decision.at_stake;
    }

    bool is_new(const plan::Hold& hold) const {
        const Journal* journal = executor_.journal();
        return !hold.empty() &&
               (journal == nullptr || !std::ranges::equal(hold.excluded, journal->excluded_by_us) ||
                !std::ranges::equal(hold.suspended, journal->suspended_by_us));
    }

    bool wait() {
        const plan::Decision& decision = result_.decision;
        executor_.hold(state_, decision.hold);
        if (trigger_ == Trigger::watch) {
            executor_.leave_waiting();
            return true;
        }
        dir_.context.events.step(std::string{"Waiting, as "} + decision.obstacle->what());
        const Seconds patience = std::min(result_.next_pass, deadline_ - clock_.monotonic());
        clock_.wait(std::min(poll_interval, patience));
        clock_.wait_until([&] { return result_.poll.sees_change(client_); },
                          patience - poll_interval, poll_interval);
        return false;
    }

    void restart(const Journal& way_back) {
        if (has_cards_to_measure_ && !result_.decision.is_urgent && !measure(way_back)) return;
        executor_.stop_and_edit(
            std::move(state_), way_back, result_.decision, [&](boinc::DataDirFiles& files) {
                dir_.add_records(files.host);
                result_.plan = planner_(files, dir_.speeds.of(files.host.cards));
                return boinc::Edits{.changes = result_.plan.changes, .moves = result_.plan.moves};
            });
    }

    // Returns whether the restart is still to be made. The pause wipes the GPU tasks' progress, so
    // they are judged as they were read. CPU tasks have worked on meanwhile.
    bool measure(const Journal& way_back) {
        executor_.pause_gpu(state_, way_back);
        dir_.context.events.step("Measuring the cards");
        dir_.speeds.measure_chosen();

        has_idle_cards_ = true;
        deadline_ =
            clock_.monotonic() + std::min(dir_.options.restart.wait, longest_wait_with_idle_cards);
        const auto is_settled = [&] {
            std::vector<client::ActiveTask> on_cpus = client_.active_tasks();
            std::erase_if(on_cpus, [&](const client::ActiveTask& task) {
                return client::runs_on_gpu(state_.host(), task.id);
            });
            client::add_live_progress(state_.files.host, on_cpus);
            decide(state_.host());
            return result_.decision.action != Action::wait;
        };
        clock_.wait_until(is_settled, deadline_ - clock_.monotonic() + poll_interval,
                          poll_interval);
        if (result_.decision.obstacle) throw Error{*result_.decision.obstacle};
        return result_.decision.action == Action::restart;
    }

    DataDir& dir_;
    client::Client& client_;
    os::Clock& clock_;
    restart::Executor& executor_;
    client::ClientState state_;
    const Planner& planner_;
    Trigger trigger_;
    std::optional<Seconds> next_run_;
    Seconds deadline_{};

    bool measures_;
    bool has_cards_to_measure_ = false;
    bool has_idle_cards_ = false;
    std::optional<Seconds> checked_at_;
    ProcessId checked_process_;
    bool has_read_again_ = false;
    ServiceSpec service_;
    ApplyResult result_;
};

}  // namespace

ApplyResult apply(DataDir& dir, client::ClientState state, const Planner& planner, Trigger trigger,
                  bool measures) {
    return Applying{dir, std::move(state), planner, trigger, measures}.run();
}

}  // namespace retime::commands
