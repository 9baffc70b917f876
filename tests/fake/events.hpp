// Keeps what a run tells of.
#pragma once

#include <algorithm>
#include <vector>

#include "retime/model/event.hpp"
#include "retime/model/text.hpp"

namespace retime::fake {

class RecordedEvents : public Events {
public:
    void emit(const Event& event) override { all.push_back(event); }
    void notify(const Event& event) override { notified.push_back(event); }

    // Those of this kind whose message has `part` in it.
    int count(EventKind kind, std::string_view part = {}) const {
        return static_cast<int>(std::ranges::count_if(all, [&](const Event& event) {
            return event.kind == kind && contains(event.message, part);
        }));
    }

    std::vector<Event> all;
    std::vector<Event> notified;
};

}  // namespace retime::fake
