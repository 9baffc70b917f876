// The clients of a split host, and the loop that `split` and `join` share: read every client, take
// the first step that is due, and read again. No step relies on the one before it having been this
// run's, so after a kill or a failure the next run simply carries on.
#pragma once

#include <list>

#include "retime/commands/data_dir.hpp"
#include "retime/model/split.hpp"

namespace retime::commands {

// One client, as it was last read.
struct Part {
    DataDir& dir;
    std::string name;  // of an extra client; empty for the main one
    client::ClientState state = {};
    std::string config = {};  // cc_config.xml

    client::Client& client() const { return dir.context.client; }
    const Host& host() const { return state.host(); }
    const os::Path& data_dir() const { return client().data_dir(); }
    std::string config_path() const { return data_dir() / "cc_config.xml"; }
    std::string title() const;  // "the main client"
};

struct Step {
    std::string what;  // "Starting the main client"
    std::function<void()> take;
    bool is_a_wait = false;
};

// Nothing if no step of this kind is due. Where one is due and must wait, a deferral is thrown.
using NextStep = std::optional<Step>;

// Which client is to have which card, by the numbers that the main client found at its start.
struct CardOwners {
    CardOwners(const SplitRecord& record, const boinc::DataDirFiles& main_files,
               std::string_view main_config);

    std::vector<Card> of(const std::string& name) const;  // as in Part
    std::set<CardId> ids_of(const std::string& name) const;

    // Those of `cards` that a client's cc_config.xml leaves it.
    std::set<CardId> allowed_by(const boinc::ClientConfig& config) const;

    std::string users_config;  // the main client's cc_config.xml, without what we added
    std::vector<Card> cards;   // all that the user lets BOINC use
    std::map<CardId, std::string> owners;
};

class SplitHost {
public:
    SplitHost(DataDir& main_dir, SplitRecord stored, report::Report& of_run);

    // Finishes what an earlier run left open in any client, and reads them all.
    void read();

    // Until `next` gives none, or the record is gone. A dry run only notes whether one is due.
    void take_steps(NextStep (*next)(SplitHost&));

    void save();
    os::Path data_dir_of(const std::string& name) const;
    ExtraClient& record_of(const Part& extra);
    Part* find_extra(const std::string& name);
    CardOwners owners() const { return {record, main.state.files, main.config}; }
    bool has_patience() const { return context.clock.monotonic() < deadline_; }

    // Lets go of a client whose folder is to be removed.
    void close(const std::string& name);

    const Context& context;
    const Options& options;
    report::Report& report;
    SplitRecord record;
    Part main;
    std::list<Part> extras;  // those of the record's that have a folder
    std::vector<ExcludeGpu>
        drain_rules;  // which the main client must keep when it rereads its files
    bool is_finished = false;

private:
    struct OpenClient {
        OpenClient(const Context& of_main, const os::Path& data_dir, const Options& options,
                   Access access);

        std::unique_ptr<client::Client> client;
        Context context;
        DataDir dir;
    };

    void open(const std::string& name);

    Options options_of_extras_;
    std::map<std::string, OpenClient> open_;
    Seconds deadline_;
};

std::optional<SplitRecord> read_record(const os::Path& main_dir);
std::vector<report::Part> parts_of(const SplitRecord& record, const CardOwners& owners,
                                   const os::Path& main_dir);
int port_of(const std::optional<client::ClientProcess>& process);

// Writes the report's events to the main client's log, once its lock is free.
void log_events(const Context& context, const Options& options, report::Report& report);

// split_host.cpp
void require_running_main_client(const SplitHost& host);
NextStep wait_for_answers(SplitHost& host);
int free_port(SplitHost& host);
Step start_step(SplitHost& host, Part& extra);

// change_cards.cpp

// Those that fail an app's tasks, or that a rule of ours keeps from doing so.
std::set<CardId> failing_cards(const Part& part);

// Keeps new tasks off the cards that `config` would take from the main client, and defers until its
// queue suits the cards that it would then have.
NextStep drain(SplitHost& host, const std::string& config);

// Takes back all that `drain` did.
NextStep end_drain(SplitHost& host);

struct RestartRequest {
    std::string purpose;  // "add new projects"
    std::string config;   // the cc_config.xml to start with
    bool may_change_cards = false;
    std::function<void(boinc::DataDirFiles&)> while_stopped = [](boinc::DataDirFiles&) {};
};

// The usual restart, with limits and estimates to suit the cards that the client has after it.
Step restart_step(SplitHost& host, Part& part, RestartRequest request);

// shared_settings.cpp

// Throws if either of the next two would.
void check_settings(SplitHost& host);
NextStep set_preferences(SplitHost& host);
NextStep set_task_counts(SplitHost& host, Part& part);
NextStep restore_settings(SplitHost& host);

// The main client's files as a new client is to have them, by relative path.
std::map<os::Path, std::string> users_settings(const SplitHost& host);

// split_steps.cpp and join_steps.cpp
NextStep next_split_step(SplitHost& host);
NextStep next_join_step(SplitHost& host);

}  // namespace retime::commands
