// What a run tells of as it goes, before it has a result.
#pragma once

#include <optional>
#include <string>

#include "retime/model/error.hpp"
#include "retime/model/finding.hpp"

namespace retime {

enum class EventKind {
    step,     // what is being done right now; out of date at the next event
    waiting,  // what a long wait is for
    status,   // the watcher has begun, or the client has come or gone
    finding,
    restart,  // made, or in a dry run due
    failure,
};

struct Event {
    EventKind kind = EventKind::step;
    std::string message;
    std::string data_dir;        // where several clients share one output
    std::optional<Error> error;  // of a failure
};

class Events {
public:
    virtual ~Events() = default;
    virtual void emit(const Event& event) = 0;

    void step(std::string message) { emit({EventKind::step, std::move(message)}); }
};

}  // namespace retime
