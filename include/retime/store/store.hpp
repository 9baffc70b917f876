// Our own records, in retime/retime.db inside the data folder. Reading never creates anything.
#pragma once

#include <memory>

#include "retime/model/edit_history.hpp"
#include "retime/model/event.hpp"
#include "retime/model/journal.hpp"
#include "retime/os/file.hpp"

namespace retime::store {

class Database;

// Only the holder of the data folder's lock may ask for read_write. With read_only the store is a
// copy in memory: it can be written to, and no file is ever made or changed.
enum class Access { read_only, read_write };

// What has last been seen to look after the client.
struct Checker {
    // One run with a --horizon may have been typed by hand, so it takes two to show a schedule.
    enum class Kind { none, watcher, stopped_watcher, first_of_schedule, schedule };

    Kind kind = Kind::none;
    Seconds period{};  // of a schedule: the --horizon of its runs
    bool operator==(const Checker&) const = default;
};

class Store {
public:
    // Throws if the file is in the format of a later release, but never because it is damaged.
    Store(const os::Path& data_dir, Access access);
    Store(const Store&) = delete;
    ~Store();

    // Whether it only seems empty: none but root and the folder's owner may read it.
    bool is_hidden() const { return hidden_; }

    // That the records are unreadable or damaged. Any query may meet damage, so ask last.
    Findings findings() const { return findings_; }

    // Once a journal was lost to damage, a warning for as long as any task stays suspended.
    std::optional<Finding> check_suspensions(const Host& host);

    std::optional<Speed> cached_speed(const std::string& cache_key);

    // Replaces the speed that this card had under an earlier key.
    void cache_speed(const std::string& card, const std::string& cache_key, const Speed& speed,
                     WallTime now);

    // Why the last probe of a card gave no speed to keep.
    std::optional<std::string> failed_probe(const std::string& cache_key);
    void record_failed_probe(const std::string& card, const std::string& cache_key,
                             const std::string& why);

    EditHistory edit_history(std::optional<Field> only = std::nullopt);
    void replace_edit_history(const EditHistory& edit_history);

    std::vector<TaskRun> runs_of(const std::string& project);

    // Adds or updates these, and drops the oldest of each version and card beyond `most_of_a_kind`.
    void keep_runs(const std::multimap<std::string, TaskRun>& runs_by_project,
                   std::size_t most_of_a_kind);

    CheckpointRecords checkpoints();
    void replace_checkpoints(const CheckpointRecords& records);

    std::optional<Journal> open_journal();
    void write_journal(const Journal& journal);
    void close_journal(std::optional<WallTime> restarted);
    std::optional<WallTime> last_restart();
    std::size_t restart_count();

    // Writes nothing within ten minutes of the time that it holds, so that an idle watcher lets
    // the disk rest, and a run that is repeated at once changes no file.
    void record_success(WallTime now);
    std::optional<WallTime> last_success();

    // Writes nothing if it stays the same.
    void set_checker(const Checker& checker);
    Checker checker();

    // Returns those that had not been counted before.
    std::vector<SavedTask> count_as_saved(const std::vector<SavedTask>& tasks);
    std::size_t saved_count();

    // Adds to the log, which keeps only the newest, and replaces the standing events.
    static constexpr std::size_t most_events = 1000;
    static constexpr std::size_t most_saved_events = 200;  // so that they push out nothing else
    void log(const std::vector<Event>& events, const StandingEvents& standing);
    std::vector<Event> events();  // oldest first
    StandingEvents standing_events();

    // The rules that we have added to the client's configuration, as opaque texts in their order.
    std::vector<std::string> added_rules();
    void replace_added_rules(const std::vector<std::string>& rules);

    // By the same texts. A note outlasts its rule.
    std::map<std::string, RuleNote> rule_notes();
    void note_rule(const std::string& rule, const RuleNote& note);

    // Keeps a copy as <label>.<time>.xml, and drops the oldest copies with that label.
    void back_up(const std::string& label, std::string_view text, WallTime now);

private:
    // Every query goes through these two, which repair damage and try again. See queries.hpp.
    template <class Work>
    auto read(const Work& work);
    void write(const std::function<void(Database&)>& work);

    void open();
    void repair(const std::string& cause);
    void move_to_disk();

    os::Path file_;
    Access access_;
    std::unique_ptr<Database> database_;  // in memory, unless we may write and the file exists
    bool hidden_ = false;
    Findings findings_;
};

}  // namespace retime::store
