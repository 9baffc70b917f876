// From the reports of runs to events: one when something happens, and none while things stay as
// they are. Each goes to the store's log and to --notify-command once, whichever run meets it.
#pragma once

#include "retime/commands/data_dir.hpp"

namespace retime::commands {

// What a run has done: tasks saved, rules, and an edit or a restart.
std::vector<Event> actions_of(const report::Report& report);

// Those, and what has come or gone since the last report.
class News {
public:
    News() = default;

    // For the log, which leaves out the pauses that the user chose: they come and go all day.
    explicit News(StandingEvents logged) : standing_(std::move(logged)), is_for_log_(true) {}

    std::vector<Event> of(const report::Report& report);

    const StandingEvents& standing() const { return standing_; }

private:
    StandingEvents standing_;
    bool is_for_log_ = false;
};

inline bool have_same_keys(const StandingEvents& one, const StandingEvents& other) {
    constexpr auto key = &StandingEvents::value_type::first;
    return std::ranges::equal(one, other, {}, key, key);
}

// It takes the folder's lock for a moment when it has something to write, so use it between runs.
// What cannot be written is still notified, and is tried again the next time.
class EventLog {
public:
    EventLog(const Context& context, const Options& options)
        : context_(context), options_(options) {}

    // These go before those of the next `add`.
    void queue(std::vector<Event> events);

    // With a report, adds its news.
    void add(const report::Report* report = nullptr);

    bool is_behind() const { return is_behind_; }

    // That the log cannot be written, or that --notify-command fails.
    Findings findings() const;

private:
    const Context& context_;
    const Options& options_;
    News news_{StandingEvents{}};
    std::vector<Event> queued_;
    std::vector<Event> unwritten_;
    bool is_behind_ = false;
    std::optional<Error> failure_;
};

// Logs what a command has done. With `is_unattended`, also its findings and failure, as they come
// and go from one such run to the next.
report::Report logged(report::Report report, const Context& context, const Options& options,
                      bool is_unattended = false);

}  // namespace retime::commands
