#include "retime/model/edit_history.hpp"

namespace retime {

void EditHistory::add(ValueId id, Edit edit) {
    edits_.emplace(std::move(id), edit);
}

const Edit* EditHistory::edit_behind(const ValueId& id, double current) const {
    const Edit* latest = nullptr;
    for (auto [entry, end] = edits_.equal_range(id); entry != end; ++entry) {
        // Exact, because we write only values that survive the client's six decimals.
        if (entry->second.written == current) latest = &entry->second;
    }
    return latest;
}

double EditHistory::original_of(const ValueId& id, double current) const {
    const Edit* edit = edit_behind(id, current);
    return edit ? edit->original : current;
}

EditHistory EditHistory::after(const std::map<ValueId, double>& values,
                               const std::vector<Change>& changes, WallTime now) const {
    EditHistory next;
    for (const auto& [id, value] : values) {
        if (const Edit* edit = edit_behind(id, value)) next.add(id, *edit);
    }
    for (const Change& change : changes) {
        const double original = original_of(change.id, change.old_value);
        if (original != change.new_value) next.add(change.id, {original, change.new_value, now});
    }
    return next;
}

}  // namespace retime
