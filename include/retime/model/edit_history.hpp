// The values that we wrote and what stood there before our first edit. It keeps runs from
// compounding, and makes undo possible.
#pragma once

#include <map>
#include <set>

#include "retime/model/plan.hpp"

namespace retime {

struct Edit {
    double original = 0;
    double written = 0;
    WallTime at{};  // of the first edit
};

class EditHistory {
public:
    void add(ValueId id, Edit edit);

    // The edit that produced `current`, or null if that value is the server's or the client's.
    // Edits are recorded before they are made, so the latest one may never have happened.
    const Edit* edit_behind(const ValueId& id, double current) const;

    double original_of(const ValueId& id, double current) const;

    // The history once `changes` are made to `values`. It forgets values that have gone or been
    // overwritten, and so never outgrows the queue.
    EditHistory after(const std::map<ValueId, double>& values, const std::vector<Change>& changes,
                      WallTime now) const;

    const std::multimap<ValueId, Edit>& edits() const { return edits_; }

private:
    std::multimap<ValueId, Edit> edits_;
    std::set<std::string> projects_;  // their URLs, as they were at the time
};

}  // namespace retime
