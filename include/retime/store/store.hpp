// Our own records, in retime/retime.db inside the data folder. Reading never creates anything.
#pragma once

#include <memory>

#include "retime/model/edit_history.hpp"
#include "retime/model/journal.hpp"
#include "retime/os/file.hpp"

namespace retime::store {

class Database;

class Store {
public:
    explicit Store(const os::Path& data_dir);
    Store(const Store&) = delete;
    ~Store();

    // Only root and the folder's owner may read it; to others it is empty.
    bool is_hidden() const { return hidden_; }

    std::optional<Speed> cached_speed(const std::string& cache_key);
    void cache_speed(CardId card, const std::string& cache_key, const Speed& speed, WallTime now);

    EditHistory edit_history(std::optional<Field> only = std::nullopt);
    void replace_edit_history(const EditHistory& edit_history);

    std::vector<TaskRun> runs_of(const std::string& project);

    // Adds or updates these, and drops the oldest of each version and card beyond `most_of_a_kind`.
    void keep_runs(const std::multimap<std::string, TaskRun>& runs_by_project,
                   std::size_t most_of_a_kind);

    std::optional<Journal> open_journal();
    void write_journal(const Journal& journal);
    void close_journal(std::optional<WallTime> restarted);
    std::optional<WallTime> last_restart();
    std::size_t restart_count();

    // Writes nothing within ten minutes of the time that it holds, so that an idle watcher lets
    // the disk rest, and a run that is repeated at once changes no file.
    void record_success(WallTime now);
    std::optional<WallTime> last_success();

    // The rules that we have added to the client's configuration, as opaque texts in their order.
    std::vector<std::string> added_rules() const;
    void replace_added_rules(const std::vector<std::string>& rules);

    // Keeps a copy as <label>.<time>.xml, and drops the oldest copies with that label.
    void back_up(const std::string& label, std::string_view text, WallTime now);

private:
    Database& for_writing();

    os::Path folder_;
    std::unique_ptr<Database> database_;
    bool hidden_ = false;
};

}  // namespace retime::store
