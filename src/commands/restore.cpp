// Putting the client back. Every step looks at how things stand, so any of them may be repeated.
#include <fmt/core.h>

#include <algorithm>

#include "outage.hpp"
#include "reseat.hpp"
#include "retime/client/discovery.hpp"
#include "retime/client/reconfigure.hpp"
#include "retime/os/clock.hpp"

namespace retime::commands {
namespace {

// A client that has been told to quit closes its port within a second.
constexpr Seconds time_to_heed_a_quit{2.5};
constexpr Seconds time_to_answer{120};
constexpr Seconds time_to_daemonise{2};

// Too much depends on these steps to give up at the first failure.
template <class Step>
auto persistently(Step step) {
    constexpr int attempts = 3;
    for (int attempt = 1;; ++attempt) {
        try {
            return step();
        } catch (const Error& error) {
            if (attempt == attempts || error.failure() == Failure::left_stopped) throw;
            os::wait_until([] { return false; }, Seconds{0.5});
        }
    }
}

[[noreturn]] void throw_left_stopped(std::string_view why, const std::string& remedy) {
    throw Error(Failure::left_stopped, fmt::format("the client was left stopped: {}", why), remedy);
}

Finding seats_not_kept(const Error& cause) {
    return {FindingCode::card_changed, Severity::warning,
            fmt::format("tasks may have changed cards: {}", cause.what()), "check that they go on"};
}

constexpr const char* start_it_yourself =
    "start the client, then run this again to resume the tasks that it suspended";

std::pair<os::Process, client::Rpc> reach_client(const os::Path& folder, RestartState state) {
    std::optional<std::pair<os::Process, client::Rpc>> reached;
    std::optional<Error> failure;
    const auto answers = [&] {
        std::optional<os::Process> client;
        if (!os::wait_until([&] { return (client = client::find_client(folder)).has_value(); },
                            time_to_daemonise)) {
            if (state != RestartState::stopping) {
                throw Error(Failure::unavailable, "the client has stopped");
            }
            throw_left_stopped("it was started, but exited again; its log says why",
                               start_it_yourself);
        }
        try {
            reached.emplace(*client, client::Rpc{*client, folder});
        } catch (const Error& error) {
            if (error.failure() != Failure::unavailable) throw;
            failure = error;
        }
        return reached.has_value();
    };
    if (!os::wait_until(answers, time_to_answer, Seconds{0.02})) throw Error{*failure};
    return std::move(*reached);
}

}  // namespace

void Outage::finish_abandoned(Site& site) {
    auto journal = site.store.open_journal();
    if (!journal) return;
    site.progress.show("Finishing an earlier run");
    Outage{site, std::move(*journal)}.end();
    site.note({FindingCode::run_finished, Severity::info,
               "an earlier run had not put the client back, and this one has", "none is needed"});
}

void Outage::end() {
    const os::DeferSignals defer_signals;
    try {
        persistently([&] { client::restore_config(site_.folder); });
    } catch (const Error& error) {
        site_.note(
            {FindingCode::config_unreadable, Severity::warning, error.what(), error.remedy()});
    }
    persistently([&] {
        if (surviving_client()) return settle();
        const bool is_ours_to_start =
            journal_.state == RestartState::stopping ||
            (journal_.state == RestartState::started && !os::is_from_this_boot(journal_.client));
        if (!is_ours_to_start) return leave_stopped();
        start_again();
        settle();
    });
    persistently([&] {
        site_.store.close_journal(site_.report.restarted ? std::optional{os::now()} : std::nullopt);
    });
    persistently([&] { supervisor_.remove_stop_marker(); });
}

std::optional<os::Process> Outage::surviving_client() {
    auto client = client::find_client(site_.folder);
    if (!client || client->id() != journal_.client || journal_.state == RestartState::before_stop) {
        return client;
    }
    // We may or may not have got as far as telling it to quit.
    if (!os::wait_until([&] { return !client->is_alive(); }, time_to_heed_a_quit)) {
        try {
            client::Rpc{*client, site_.folder}.status();
            return client;
        } catch (const Error& error) {
            if (error.failure() != Failure::unavailable) throw;
        }
        client::wait_for_exit(*client);
    }
    return client::find_client(site_.folder);
}

void Outage::make_ready_to_start() {
    try {
        if (!edited_) edit([](const boinc::DataDirFiles&) { return boinc::Edits{}; });
        return;
    } catch (const Error& error) {
        if (error.failure() == Failure::left_stopped) throw;
        if (start_would_end_a_task_) {
            throw_left_stopped(
                fmt::format("a task needs a higher limit to outlive a start, and {}", error.what()),
                "mend that, then run this again");
        }
        // A change of card is better than a stopped client.
        if (!journal_.resume_order.empty()) {
            site_.note(seats_not_kept(error));
        }
    }
    try {
        boinc::check_state_file(site_.folder);
    } catch (const Error& error) {
        if (error.failure() == Failure::bad_input) {
            throw_left_stopped(error.what(), error.remedy() + "; then run this again");
        }
    }
}

void Outage::start_again() {
    make_ready_to_start();
    site_.progress.show("Starting the client");
    try {
        persistently([&] {
            if (!client::find_client(site_.folder)) supervisor_.start();
        });
    } catch (const Error& error) {
        throw_left_stopped(error.what(), start_it_yourself);
    }
    site_.report.restarted = true;
}

void Outage::settle() {
    auto [client, rpc] = reach_client(site_.folder, journal_.state);
    if (client.id() == journal_.client) {
        unpark(rpc);
    } else {
        note_started();
        for (const Snooze& snooze : journal_.snoozes) {
            if (const Seconds left = snooze.until - os::now(); left > Seconds{1}) {
                rpc.set_mode(snooze.activity, snooze.mode, left);
            }
        }
    }
    // Before the tasks run, since one that finishes may be reported and gone within seconds.
    try {
        if (edited_ && !shown_) shown_ = rpc.projects();
    } catch (const Error& error) {
        if (error.failure() != Failure::bad_input) throw;
        site_.note({FindingCode::edit_unconfirmed, Severity::warning, error.what(),
                    "boinc-retime status shows whether the edit holds"});
    }
    release_tasks(site_, client, rpc, journal_);
}

void Outage::unpark(client::Rpc& rpc) {
    auto modes = rpc.status().modes;
    std::erase_if(modes, [&](const auto& entry) {
        constexpr Seconds clock_slack{5};
        const client::ModeStatus& mode = entry.second;
        const bool is_our_pause =
            mode.current == RunMode::never && mode.remaining > Seconds{0} &&
            abs(os::now() + mode.remaining - journal_.paused_until) < clock_slack;
        return !is_our_pause;
    });
    if (modes.empty()) return;

    Journal seating = journal_;
    seating.snoozes.clear();  // each replaces our pause in one step, so no task can slip through
    const auto tasks = tasks_to_hold({{}, rpc.projects()}, seating);
    try {
        hold(tasks);
        for (const TaskId& task : tasks) rpc.suspend(task);
    } catch (const Error& error) {
        if (error.failure() == Failure::unavailable) throw;
        site_.note(seats_not_kept(error));
    }
    for (const auto& [activity, mode] : modes) {
        const auto snooze = std::ranges::find(journal_.snoozes, activity, &Snooze::activity);
        const Seconds left =
            snooze == journal_.snoozes.end() ? Seconds{} : snooze->until - os::now();
        if (left > Seconds{1}) {
            rpc.set_mode(activity, snooze->mode, left);
        } else {
            // Not "restore", which can change the permanent mode. Twice, or the client would keep
            // our pause as the mode that the user's own next "restore" goes back to.
            rpc.set_mode(activity, mode.permanent);
            rpc.set_mode(activity, mode.permanent);
        }
    }
}

void Outage::note_started() {
    if (journal_.state != RestartState::stopping) return;
    journal_.state = RestartState::started;
    try {
        site_.store.write_journal(journal_);
    } catch (const Error& error) {
        site_.note({FindingCode::run_unfinished, Severity::warning, error.what(), error.remedy()});
    }
}

// Someone else stopped it.
void Outage::leave_stopped() {
    site_.note({FindingCode::client_stopped, Severity::warning,
                "the client was stopped by someone else meanwhile, and stays stopped",
                "start it when you want it; no task is left suspended"});
    site_.report.restarted = false;
    if (journal_.suspended_by_us.empty()) return;
    const os::Descriptor lock = lock_out_clients(site_.folder);
    commit(site_, boinc::read_data_dir(site_.folder, false),
           {.resume = {journal_.suspended_by_us.begin(), journal_.suspended_by_us.end()}});
}

}  // namespace retime::commands
