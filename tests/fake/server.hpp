// A project's server as the fake client sees it, and the tasks that it sends.
#pragma once

#include <map>

#include "retime/model/host.hpp"

namespace retime::fake {

// When an app says that it has checkpointed, by its task's elapsed time.
struct CheckpointHabit {
    std::optional<Seconds> first = Seconds{60};   // none for never
    std::optional<Seconds> period = Seconds{60};  // none for only once
    OnStop on_stop = OnStop::returns_to_checkpoint;

    static CheckpointHabit every(Seconds period) { return {period, period}; }
    static CheckpointHabit once(Seconds at) { return {at, std::nullopt}; }
    static CheckpointHabit never() { return {std::nullopt, std::nullopt}; }
};

// The truth about a task, which neither the client nor the product is told.
struct Job {
    Seconds work{};                     // how long it runs where its slowdown is 1
    std::map<CardId, double> slowdown;  // 1 for a CPU, and for a card that is not listed
    CheckpointHabit checkpoints;
    bool is_silent = false;  // it reports no progress, so the client invents some
    int exit_status = 0;     // at the end of its work
    Seconds time_to_quit{0.3};
    std::optional<int> fails_on;  // a card on which it ends with exit 1 instead
};

struct NewTask {
    std::string name;
    std::size_t version = 0;  // an index into the project's versions
    Ops estimate;
    Ops bound;
    Job job;
    Seconds time_to_deadline{14 * 86400};
    std::optional<Resources> own_resources;

    // For a task that is given to a stopped client.
    Seconds elapsed{};  // at its last checkpoint, all of it at a slowdown of 1
    bool is_suspended = false;
};

struct Result {
    std::string name;
    std::size_t version = 0;
    Ops estimate;
    TaskEnd end;
};

// A vendor's cards, or with none the CPUs.
using Processor = std::optional<Vendor>;

struct Request {
    WallTime now;
    const Project& project;             // as the client has it, with its DCF and its tasks
    std::map<Processor, Seconds> work;  // what would fill the buffer, summed over the cards
    std::vector<Result> results;        // told again if the last reply never arrived
};

struct Reply {
    std::vector<NewTask> tasks;
    std::map<std::size_t, Flops> flops;    // by version; the anonymous platform ignores it
    std::vector<AppVersion> new_versions;  // added to the project's before the rest is read
    Seconds delay{2};                      // until the client has this reply
    Seconds backoff{60};                   // from then until it may ask again
};

class Server {
public:
    virtual ~Server() = default;
    virtual Reply answer(const Request& request) = 0;
};

}  // namespace retime::fake
