// The stretch for which a running client is paused or stopped. The journal is on disk before each
// step, so that `end` can be this run's or, after a crash, the next one's.
#pragma once

#include <functional>

#include "commit.hpp"
#include "retime/client/service.hpp"

namespace retime::commands {

class Outage {
public:
    // Writes the journal, does `work`, and puts the client back whether or not that throws.
    static void during(Site& site, View& view, Journal journal,
                       const std::function<void(Outage&)>& work);

    // Does nothing unless an earlier run left its journal open.
    static void finish_abandoned(Site& site);

    // Suspends these tasks until the end.
    void keep_waiting(View& view, const std::vector<TaskId>& tasks);

    // Takes over a journal that was planned since this outage began.
    void proceed_with(Journal journal);

    // Pauses GPU work and waits for the cards to be free. With `everything`, CPU work too, if
    // its apps would leave: the client sleeps six seconds on its way out if any is still there.
    void park(View& view, bool everything);

    void stop(View& view);

    // Reads the stopped client's files and makes the edits that `decide` gives for them.
    void edit(const std::function<boinc::Edits(const boinc::DataDirFiles&)>& decide);

private:
    Outage(Site& site, Journal journal);

    void end();
    std::optional<os::Process> surviving_client();
    void start_again();
    void make_ready_to_start();
    void settle();
    void unpark(client::Rpc& rpc);
    void hold(const std::vector<TaskId>& tasks);
    void note_started();
    void leave_stopped();

    Site& site_;
    Journal journal_;
    client::Service supervisor_;
    std::vector<client::ActiveTask> last_seen_;  // before any pause
    bool start_would_end_a_task_ = false;        // unless the files are edited first
    bool edited_ = false;
    std::vector<Project> before_;  // for confirming the edit
    boinc::Edits edits_;
    std::optional<std::vector<Project>> shown_;
};

}  // namespace retime::commands
