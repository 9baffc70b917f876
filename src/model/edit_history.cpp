#include "retime/model/edit_history.hpp"

#include "retime/model/url.hpp"

namespace retime {

void EditHistory::add(ValueId id, Edit edit) {
    projects_.insert(id.project);
    edits_.emplace(std::move(id), edit);
}

const Edit* EditHistory::edit_behind(const ValueId& id, double current) const {
    const Edit* latest = nullptr;
    const auto look_under = [&](const ValueId& key) {
        for (auto [entry, end] = edits_.equal_range(key); entry != end; ++entry) {
            // Exact, because we write only values that survive the client's six decimals.
            if (entry->second.written == current) latest = &entry->second;
        }
    };
    for (const std::string& url : projects_) {
        if (!has_moved_to_https(url, id.project)) continue;
        look_under({id.field, url, id.field == Field::dcf ? url : id.target});
    }
    look_under(id);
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
        const Edit* const earlier = edit_behind(change.id, change.old_value);
        Edit edit = earlier ? *earlier : Edit{.original = change.old_value, .at = now};
        edit.written = change.new_value;
        if (edit.written != edit.original && !change.is_final) next.add(change.id, edit);
    }
    return next;
}

}  // namespace retime
