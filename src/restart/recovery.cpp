// Putting the client back, by the table in recovery.hpp.
#include "retime/restart/recovery.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "restart.hpp"
#include "resume_on_gpus.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/model/text.hpp"

namespace retime::restart {
namespace {

// A client that has been told to quit closes its port within a second.
constexpr Seconds time_to_heed_a_quit{2.5};
constexpr Seconds time_to_exit{120};
constexpr Seconds time_to_answer{120};
constexpr Seconds time_to_daemonise{2};

constexpr const char* start_it_yourself =
    "its tasks are safe on disk. Start BOINC (as a service: `sudo systemctl start boinc-client`), "
    "then run `sudo boinc-retime fix`, which resumes the tasks that were suspended for the restart";

// Too much depends on these steps to give up at the first failure.
void retry(os::Clock& clock, const std::function<void()>& step) {
    constexpr int attempts = 3;
    for (int attempt = 1;; ++attempt) {
        try {
            return step();
        } catch (const Error& error) {
            if (attempt == attempts || error.failure() == Failure::left_stopped) throw;
            clock.wait(Seconds{0.5});
        }
    }
}

[[noreturn]] void throw_left_stopped(std::string_view why, const std::string& remedy) {
    throw Error(Failure::left_stopped,
                fmt::format("BOINC was left stopped, and is doing no work: {}", why), remedy);
}

Finding cards_not_kept(const Error& cause) {
    return {FindingCode::card_changed, Severity::warning,
            fmt::format("tasks may have changed cards: {}", cause.what()), after_a_card_change};
}

// Nothing if it answers, and else why not.
std::optional<Error> silence_of(client::Client& client) {
    try {
        client.status();
        return std::nullopt;
    } catch (const Error& error) {
        if (error.failure() != Failure::unavailable) throw;
        return error;
    }
}

}  // namespace

void Restart::recover(bool keep_hold) {
    auto journal = store_.open_journal();
    if (!journal) return;
    const bool is_waiting = journal->is_waiting;
    open_ = {std::move(*journal)};
    if (is_waiting && keep_hold && client_.is_alive(open_->journal.client)) {
        // From here on the journal may say more than has been done.
        return;
    }
    events_.step("Finishing an earlier run");
    finish();
    if (is_waiting) return;
    note({FindingCode::run_finished, Severity::info,
          "an earlier run of boinc-retime was cut short, and this run has finished its work",
          "none is needed"});
}

void Restart::restore_config() {
    const auto failure = failure_of([&] { retry(clock_, [&] { client_.restore_config(); }); });
    if (!failure) return;
    note({FindingCode::config_unreadable, Severity::warning, failure->what(), failure->remedy()});
    if (failure->failure() == Failure::io) open_->config_failure = failure;
}

void Restart::finish() {
    if (!open_) return;
    const os::DeferSignals defer_signals;
    // Once this run has edited the files, a temporary cc_config.xml is there for the start.
    if (!open_->expected) restore_config();
    const auto failure = failure_of([&] { retry(clock_, [&] { put_back(); }); });
    if (open_->staged_rules) restore_config();

    // If any of this fails, the journal stays open on disk for the next run.
    const Open done = *std::exchange(open_, std::nullopt);
    if (failure) {
        bool is_down = done.journal.state == RestartState::stopping;
        failure_of([&] { is_down = is_down && !client_.process(); });
        if (is_down && failure->failure() != Failure::left_stopped) {
            throw_left_stopped(failure->what(), "mend that, then run this again");
        }
        throw Error{*failure};
    }
    // Only an open journal makes a later run take our rules away.
    if (done.config_failure) throw Error{*done.config_failure};
    const bool has_restarted = done.journal.state == RestartState::started && !done.is_left_stopped;
    retry(clock_, [&] {
        store_.close_journal(has_restarted ? std::optional{clock_.now()} : std::nullopt);
    });
    retry(clock_, [&] { client_.remove_stop_marker(done.journal.service); });
    if (done.is_left_stopped && done.has_started_client) {
        throw_left_stopped("it was started, but has stopped again; its log says why",
                           "start BOINC; it has every task, and none is left suspended");
    }
    if (done.expected && done.expected->shown) confirm(*done.expected);
}

void Restart::put_back() {
    const Journal& journal = open_->journal;
    const auto process = client_.process();
    const ClientSeen seen = !process                        ? ClientSeen::none
                            : process->id == journal.client ? ClientSeen::same
                                                            : ClientSeen::another;
    switch (recovery_for(journal.state, seen, client_.is_from_this_boot(journal.client))) {
        case Recovery::end_pause: return end_pause();
        case Recovery::wait_for_exit: return stays_despite_quit() ? end_pause() : put_back();
        case Recovery::take_over: return take_over();
        case Recovery::start: start(); return take_over();
        case Recovery::leave_stopped: return leave_stopped();
    }
}

// We may or may not have got as far as telling it to quit.
bool Restart::stays_despite_quit() {
    const ProcessId& process = open_->journal.client;
    const auto has_gone = [&] { return !client_.is_alive(process); };
    if (clock_.wait_until(has_gone, time_to_heed_a_quit)) return false;
    if (!silence_of(client_)) return true;
    if (clock_.wait_until(has_gone, time_to_exit)) return false;
    // It runs no tasks, and nothing will start it again when it does go.
    throw_left_stopped(
        fmt::format("it was told to quit, and after {} process {} neither answers nor exits",
                    duration_text(time_to_exit), process.pid),
        fmt::format("end it with `sudo kill -KILL {}`, then run this again, which starts it with "
                    "every task",
                    process.pid));
}

void Restart::end_pause() {
    const Journal& journal = open_->journal;
    const RunModes modes = run_modes();
    // If our pause has run out, the client has chosen the cards already.
    if (modes.is_paused_by_us(Activity::gpu) || !journal.paused_by_us.empty()) {
        Journal unsnoozed = journal;
        unsnoozed.snoozes.clear();  // each replaces our pause in one step, so no task slips through
        std::vector<TaskId> competing = tasks_to_suspend({{}, client_.projects()}, unsnoozed);
        for (const client::ActiveTask& task : client_.active_tasks()) {
            if (task.in_memory && task.busy) std::erase(competing, task.id);
        }
        try {
            retry(clock_, [&] { record_suspensions(competing); });
            suspend(competing);
        } catch (const Error& error) {
            if (error.failure() == Failure::unavailable) throw;
            note(cards_not_kept(error));
        }
    }
    // The rules with which `split` drains a card would keep a paused task from returning to it.
    const bool may_be_draining = os::name_exists(client::split_record_of(client_.data_dir()));
    if (!journal.excluded_by_us.empty() || may_be_draining) client_.read_config({});
    run_modes().end_pauses();
    resume_on_gpus(client_, clock_, events_, journal, effects_.findings);
}

void Restart::make_ready_to_start() {
    const auto failure = failure_of([&] {
        // The plan is never replayed: only the suspensions, and the bounds that started tasks need.
        if (!open_->expected) edit_stopped_client([](auto&) { return boinc::Edits{}; });
    });
    if (!failure) return;
    if (failure->failure() == Failure::left_stopped) throw Error{*failure};
    if (open_->start_would_end_a_task) {
        throw_left_stopped(fmt::format("BOINC would abort a task as soon as it started unless its "
                                       "limit is raised first, and {}",
                                       failure->what()),
                           "mend that, then run this again");
    }
    const auto unreadable = failure_of([&] { client_.read_files(false); });
    if (unreadable && unreadable->finding() == FindingCode::state_file_ignored) {
        throw_left_stopped(unreadable->what(), unreadable->remedy() + "; then run this again");
    }
    // A change of card is better than a stopped client.
    if (!open_->journal.resume_order.empty()) note(cards_not_kept(*failure));
}

void Restart::start() {
    make_ready_to_start();
    events_.step("Starting the client");
    const auto failure = failure_of([&] {
        retry(clock_, [&] {
            if (!client_.process()) client_.start(open_->journal.service);
        });
    });
    if (failure) throw_left_stopped(failure->what(), start_it_yourself);
    effects_.restarted = open_->has_started_client = true;
}

void Restart::take_over() {
    Journal& journal = open_->journal;
    std::optional<Error> silence;
    const auto answers = [&] {
        if (!clock_.wait_until([&] { return client_.process().has_value(); }, time_to_daemonise)) {
            if (journal.state != RestartState::stopping) {
                throw Error(Failure::unavailable, "the client has stopped");
            }
            throw_left_stopped("it was started, but exited again; its log says why",
                               start_it_yourself);
        }
        return !(silence = silence_of(client_));
    };
    if (!clock_.wait_until(answers, time_to_answer, Seconds{0.02})) throw Error{*silence};
    if (open_->staged_rules) restore_config();

    if (journal.state == RestartState::stopping) {
        journal.state = RestartState::started;
        if (const auto failure = failure_of([&] { store_.write_journal(journal); })) {
            note({FindingCode::run_unfinished, Severity::warning, failure->what(),
                  failure->remedy()});
        }
    }
    run_modes().set_snoozes_again();
    // Before the tasks run, since one that finishes may be reported and gone within seconds.
    try {
        if (auto& expected = open_->expected; expected && !expected->shown) {
            expected->shown = client_.projects();
        }
    } catch (const Error& error) {
        if (error.failure() != Failure::bad_input) throw;
        note({FindingCode::edit_unconfirmed, Severity::warning, error.what(),
              "`sudo boinc-retime status` shows whether any task is still at risk"});
    }
    auto rules = std::exchange(open_->staged_rules, std::nullopt);
    if (!open_->expected || !open_->has_started_client) rules.reset();
    resume_on_gpus(client_, clock_, events_, journal, effects_.findings, std::move(rules));
}

void Restart::leave_stopped() {
    open_->is_left_stopped = true;
    if (open_->has_started_client) {
        effects_.restarted = false;
    } else {
        note({FindingCode::client_stopped, Severity::warning,
              "someone else stopped BOINC during this run, so it was not started again",
              "start BOINC when you want it; every task is safe, and none is left suspended"});
    }
    const std::vector<TaskId>& suspended = open_->journal.suspended_by_us;
    boinc::Edits edits{.resume = {suspended.begin(), suspended.end()}};
    for (const HeldProject& project : open_->journal.held_projects) {
        edits.resume_projects.insert(project.url);
    }
    if (edits.resume.empty() && edits.resume_projects.empty()) return;
    const os::Descriptor lock = client_.lock_files();
    write(client_.read_files(false), edits);
}

// Throws unless the new client shows every unfinished task with its new bound and version, and has
// found its cards.
void Restart::confirm(const Expected& expected) {
    const std::vector<Project>& shown = *expected.shown;
    if (const auto lost = boinc::tasks_missing_from(shown, expected.before.projects);
        !lost.empty()) {
        throw Error(
            Failure::bug,
            fmt::format("the client came back without {}, among them {}",
                        count_of(lost.size(), "task"), lost.front().name),
            fmt::format("its log says why; the state file from before the edit is in {}/retime",
                        client_.data_dir().native()));
    }
    if (const auto lost =
            boinc::cards_missing_from(client_.read_files(true).host.cards, expected.before.cards);
        !lost.empty()) {
        throw Error(
            Failure::unavailable,
            fmt::format("the client is running again with every task, but no longer finds "
                        "{}, so tasks for it cannot run",
                        listed(lost)),
            "reboot if the driver was upgraded; `sudo boinc-retime doctor` looks for other causes",
            FindingCode::card_not_seen_by_client);
    }
    if (const auto unmoved = boinc::moves_missing_from(shown, expected.edits.moves);
        !unmoved.empty()) {
        throw Error(Failure::deferred,
                    fmt::format("BOINC is running with every task, but does not show {} under {}",
                                unmoved.front()->task.name, label_of(unmoved.front()->to)),
                    "run this again");
    }
    for (const Change* change : boinc::changes_missing_from(shown, expected.edits.changes)) {
        const auto message =
            fmt::format("BOINC is running with every task, but does not show the new {} of {}",
                        to_string(change->id.field), change->id.target);
        if (change->id.field == Field::bound) {
            throw Error(Failure::deferred, message, "run this again");
        }
        note({FindingCode::edit_overwritten, Severity::warning, message,
              "none is needed; a server may have sent its own figure already"});
    }
}

}  // namespace retime::restart
