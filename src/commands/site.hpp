// What every command starts from: a data folder, entered as its owner, and a look at what is in it.
#pragma once

#include <functional>
#include <set>

#include "retime/boinc/data_dir_files.hpp"
#include "retime/client/rpc.hpp"
#include "retime/commands/commands.hpp"
#include "retime/report/progress.hpp"
#include "retime/store/store.hpp"

namespace retime::commands {

enum class Access { look, change };

// The files, and what a running client adds to them.
struct View {
    boinc::DataDirFiles snapshot;
    std::optional<os::Process> client;
    std::optional<client::Rpc> rpc;
    std::optional<Error> rpc_failure;
    std::vector<client::ActiveTask> active;
    std::map<TaskId, TaskEnd> reported;
};

class Site {
public:
    // To change anything, this takes the lock against a second run.
    Site(const Options& chosen, report::Report& record, const os::Path& data_dir, Access access);

    View observe();

    // Adds what the client says of its started tasks, and what we remember of earlier ones.
    void add_runs(Host& host, const std::vector<client::ActiveTask>& active,
                  const std::map<TaskId, TaskEnd>& reported = {});

    // Stores the runs as last seen.
    void keep_runs();

    // For monitoring: a fix, or a pass of the watcher, has ended well. A dry run does not count.
    void record_success();

    // Adds a finding, unless the report has it already.
    void note(Finding finding);

    const Options& options;
    report::Report& report;
    const os::Path folder;

private:
    os::Descriptor lock_;
    std::multimap<std::string, TaskRun> fresh_runs_;
    WallTime client_started_ = WallTime::max();

public:
    store::Store store;
    report::ProgressLine progress;

    // Told what a long wait is for.
    std::function<void(const std::string&)> announce = [](const std::string&) {};

    // Tasks whose unsaved work a stop need not spare, as they would be aborted before saving any.
    std::set<TaskId> written_off;
};

os::Path require_data_folder(const Options& options);

}  // namespace retime::commands
