#include "transaction.hpp"

#include "outage.hpp"
#include "retime/client/discovery.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"

namespace retime::commands {
namespace {

boinc::Edits edits_in(const Plan& plan) {
    return {.changes = plan.changes, .moves = plan.moves};
}

// Puts the plan into the report, without its changes unless they are worth making.
bool replan(Site& site, const View& view, Job& job) {
    Plan& plan = site.report.plan = job.plan(view.snapshot);
    if (!view.client) return plan.has_edits();
    if (job.justifies_restart(plan)) return plan.has_work();
    plan.drop_edits();
    return false;
}

// Waits for checkpoints, looking again after each wait, until the client can be disturbed. Gives
// nothing once it has stopped, or `is_needed` is false. Throws if it cannot be, or not in time.
std::optional<Journal> await_good_moment(Site& site, View& view, Disruption disruption,
                                         const std::function<bool()>& is_needed) {
    const auto deadline = std::chrono::steady_clock::now() + site.options.wait;
    while (view.client && is_needed()) {
        Journal journal = plan_outage(site, view, disruption);
        if (excessive_losses(site, view, disruption).empty()) return journal;
        const Seconds patience = deadline - std::chrono::steady_clock::now();
        if (patience <= Seconds{0}) require_little_loss(site, view, disruption);
        wait_for_checkpoints(site, view, disruption, patience);
        view = site.observe();
    }
    return std::nullopt;
}

void rehearse(Site& site, View& view, Job& job) {
    if (!replan(site, view, job) || !view.client) return;
    try {
        plan_outage(site, view, Disruption::stop);
        require_little_loss(site, view, Disruption::stop);
    } catch (const Error& error) {
        const bool may_pass = error.failure() == Failure::deferred;
        site.note({error.finding().value_or(FindingCode::restart_blocked),
                   may_pass ? Severity::warning : Severity::error, error.what(), error.remedy()});
    }
}

void edit_stopped(Site& site, View& view, Job& job) {
    if (job.needs_idle_cards(view)) job.use_idle_cards();
    if (!replan(site, view, job)) return;
    {
        // Reading again is not needed: commit refuses a file that has changed since.
        const os::Descriptor lock = lock_out_clients(site.folder);
        commit(site, view.snapshot, edits_in(site.report.plan));
    }
    if (client::clients_working_in(site.folder).empty()) return;
    throw Error(Failure::deferred,
                "someone else started a client just as the edit was made, and it may have read the "
                "old file",
                "run this again");
}

void stop_and_edit(Site& site, View& view, Job& job, Outage& outage, bool needs_idle_cards) {
    if (needs_idle_cards) {
        outage.park(view, false);
        job.use_idle_cards();
        if (!replan(site, view, job)) return;
        // CPU tasks have worked on meanwhile.
        constexpr Seconds longest_wait_with_idle_cards{30};
        wait_for_checkpoints(site, view, Disruption::stop,
                             std::min(site.options.wait, longest_wait_with_idle_cards));
        require_little_loss(site, view, Disruption::stop);
    }
    outage.park(view, true);
    outage.stop(view);
    view.snapshot = {};  // as large as the one that is about to be read
    outage.edit([&](const boinc::DataDirFiles& snapshot) {
        site.report.plan = job.plan(snapshot);
        return edits_in(site.report.plan);
    });
}

// Does nothing if the client turns out to have stopped.
void edit_running(Site& site, View& view, Job& job) {
    const bool needs_idle_cards = job.needs_idle_cards(view);
    // Listing the cards can take seconds, in which tasks move on.
    if (needs_idle_cards) view = site.observe();
    if (!view.client) return;

    const std::vector<TaskId> waiting = job.tasks_to_keep_waiting(view);
    if (waiting.empty()) {
        auto journal = await_good_moment(site, view, Disruption::stop,
                                         [&] { return replan(site, view, job); });
        if (!journal) return;
        return Outage::during(site, view, std::move(*journal), [&](Outage& outage) {
            stop_and_edit(site, view, job, outage, needs_idle_cards);
        });
    }

    // Draining is no use if the restart would be refused.
    plan_outage(site, view, Disruption::stop);
    Outage::during(site, view, {.client = view.client->id()}, [&](Outage& outage) {
        site.announce("holding back " + count_of(waiting.size(), "task") +
                      " until those that cannot checkpoint have finished");
        outage.keep_waiting(view, waiting);
        wait_for_cards_to_drain(site, view);
        view = site.observe();
        auto journal = await_good_moment(site, view, Disruption::stop, [] { return true; });
        if (!journal) return;
        outage.proceed_with(std::move(*journal));
        stop_and_edit(site, view, job, outage, false);
    });
}

}  // namespace

View begin(Site& site) {
    if (!site.options.dry_run) Outage::finish_abandoned(site);
    return site.observe();
}

void with_idle_cards(Site& site, View& view, const std::function<void()>& work) {
    view = site.observe();
    auto journal = await_good_moment(site, view, Disruption::pause, [&] {
        return view.rpc_failure ||
               std::ranges::any_of(view.active, [&](const client::ActiveTask& task) {
                   return task.in_memory && runs_on_gpu(view.snapshot.host, task.id);
               });
    });
    if (!journal) return work();
    Outage::during(site, view, std::move(*journal), [&](Outage& outage) {
        outage.park(view, false);
        work();
    });
}

void transact(Site& site, View view, Job& job) {
    if (site.options.dry_run) return rehearse(site, view, job);
    if (!view.client) return edit_stopped(site, view, job);
    if (!replan(site, view, job)) return;
    edit_running(site, view, job);
    if (view.client) return;
    site.report.plan.drop_edits();
    throw Error(Failure::deferred, "someone else stopped the client meanwhile", "run this again");
}

}  // namespace retime::commands
