#include "files.hpp"

#include <fmt/core.h>

#include <list>

#include "retime/boinc/names.hpp"
#include "retime/client/discovery.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/identity.hpp"
#include "retime/os/lock.hpp"

namespace retime::client {
namespace {

[[noreturn]] void throw_other_client(const os::Path& data_dir) {
    throw Error(Failure::deferred,
                fmt::format("someone else started BOINC in {} during the edit, so nothing was "
                            "written and every task is safe",
                            data_dir.native()),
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

os::Descriptor lock_files(const os::Path& data_dir) {
    auto lock = os::lock_file(data_dir / "lockfile");
    if (!lock) throw_other_client(data_dir);
    return std::move(*lock);
}

void check_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits, bool is_running) {
    boinc::check_rewrite(files, edits);
    // Anyone may make a dry run, but only the owner's rights count.
    if (!os::acts_as_owner_of(files.folder)) return;
    std::set<const os::File*> changing{&files.editable.state};
    for (const Change& change : edits.changes) {
        if (change.in_app_info) changing.insert(&files.editable.app_infos.at(change.id.project));
    }
    for (const os::File* file : changing) {
        const auto why = os::why_not_replaceable(*file);
        if (!why) continue;
        throw Error(is_running ? Failure::unavailable : Failure::permission,
                    fmt::format("nothing was changed, as {} cannot be replaced: {}",
                                file->path.native(), *why),
                    "make it an ordinary file that belongs to the data folder's owner, then run "
                    "this again");
    }
}

void write_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits,
                 const WriteHooks& hooks) {
    const boinc::EditableFiles edited = boinc::rewrite(files, edits);
    const std::vector<Rewritten> changed = differences(files.editable, edited);
    std::list<os::Replacement> replacements;
    std::vector<Original> originals;
    for (const Rewritten& file : changed) {
        replacements.emplace_back(os::resolved(file.before.path), file.after.text,
                                  file.before.status);
        originals.push_back({file.label, file.before.text});
    }
    hooks.before(originals);

    // A client with allow_multiple_clients would not have waited for the lock.
    if (!clients_working_in(files.folder).empty()) throw_other_client(files.folder);
    for (const Rewritten& file : changed) {
        if (os::status_of(file.before.path) == file.before.status) continue;
        throw Error(
            Failure::deferred,
            fmt::format("another program changed {} during the edit, so nothing was written",
                        file.before.path.native()),
            "run this again");
    }
    os::throw_if_interrupted();
    for (os::Replacement& replacement : replacements) replacement.commit(hooks.written);
}

void require_room(const boinc::DataDirFiles& files) {
    const std::uintmax_t needed = 3 * files.editable.state.text.size() + os::mebibyte;
    if (os::free_space(files.folder) >= needed) return;
    throw Error(
        Failure::io,
        fmt::format("nothing was changed, as {} has too little space for a safe restart",
                    files.folder.native()),
        fmt::format("free at least {} MiB, then run this again", needed / os::mebibyte + 1));
}

}  // namespace retime::client
