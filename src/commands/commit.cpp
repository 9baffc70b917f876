#include "commit.hpp"

#include <fmt/core.h>

#include <list>

#include "retime/boinc/names.hpp"
#include "retime/client/discovery.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/lock.hpp"

namespace retime::commands {
namespace {

[[noreturn]] void throw_intruder(const os::Path& folder) {
    throw Error(Failure::deferred,
                fmt::format("someone else started a client in {} mid-edit, so nothing was written",
                            folder.native()),
                "run this again");
}

struct Rewritten {
    std::string label;
    const os::File& before;
    const os::File& after;
};

// The state file comes first: its raised bounds hold under the old flops too, but not the reverse.
std::vector<Rewritten> differences(const boinc::EditableFiles& before,
                                   const boinc::EditableFiles& after) {
    std::vector<Rewritten> files;
    if (before.state.text != after.state.text) {
        files.push_back({"client_state", before.state, after.state});
    }
    for (const auto& [url, file] : before.app_infos) {
        const os::File& edited = after.app_infos.at(url);
        if (file.text != edited.text) {
            files.push_back({"app_info_" + boinc::file_stem(url), file, edited});
        }
    }
    return files;
}

}  // namespace

os::Descriptor lock_out_clients(const os::Path& folder) {
    auto lock = os::lock_file(folder / "lockfile");
    if (!lock) throw_intruder(folder);
    return std::move(*lock);
}

void commit(Site& site, const boinc::DataDirFiles& snapshot, const boinc::Edits& edits) {
    const boinc::EditableFiles editable = boinc::rewrite(snapshot, edits);
    const auto files = differences(snapshot.editable, editable);
    std::list<os::Replacement> replacements;
    for (const Rewritten& file : files) {
        replacements.emplace_back(os::resolved(file.before.path), file.after.text,
                                  file.before.status);
    }
    if (edits.has_lasting_effect()) {
        const WallTime now = os::now();
        for (const Rewritten& file : files) site.store.back_up(file.label, file.before.text, now);
        site.store.replace_edit_history(
            site.store.edit_history().after(values_of(snapshot.host.projects), edits.changes, now));
    }

    // A client with allow_multiple_clients would not have waited for the lock.
    if (!client::clients_working_in(site.folder).empty()) throw_intruder(site.folder);
    for (const Rewritten& file : files) {
        if (os::status_of(file.before.path) == file.before.status) continue;
        throw Error(Failure::deferred,
                    fmt::format("{} was changed mid-edit, so nothing was written",
                                file.before.path.native()),
                    "run this again");
    }
    os::throw_if_interrupted();
    for (os::Replacement& replacement : replacements) {
        replacement.commit(
            [&] { site.report.changed = site.report.changed || edits.has_lasting_effect(); });
    }
}

void confirm(Site& site, const std::vector<Project>& shown, const std::vector<Project>& before,
             const boinc::Edits& edits) {
    if (const auto lost = boinc::tasks_missing_from(shown, before); !lost.empty()) {
        throw Error(
            Failure::bug,
            fmt::format("the client came back without {}, among them {}",
                        count_of(lost.size(), "task"), lost.front().name),
            fmt::format("its log says why; the state file from before the edit is in {}/retime",
                        site.folder.native()));
    }
    if (const auto unmoved = boinc::moves_missing_from(shown, edits.moves); !unmoved.empty()) {
        throw Error(Failure::deferred,
                    fmt::format("the client does not show {} under {}", unmoved.front()->task.name,
                                label_of(unmoved.front()->to)),
                    "run this again");
    }
    for (const Change* change : boinc::changes_missing_from(shown, edits.changes)) {
        const auto message = fmt::format("the client does not show the new {} of {}",
                                         to_string(change->id.field), change->id.target);
        if (change->id.field == Field::bound) {
            throw Error(Failure::deferred, message, "run this again");
        }
        site.note({FindingCode::edit_overwritten, Severity::warning, message,
                   "none is needed; a server may have sent its own figure already"});
    }
}

}  // namespace retime::commands
