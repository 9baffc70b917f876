#include "files.hpp"

#include <fmt/core.h>

#include <list>

#include "retime/boinc/names.hpp"
#include "retime/client/discovery.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/lock.hpp"

namespace retime::client {
namespace {

[[noreturn]] void throw_other_client(const os::Path& data_dir) {
    throw Error(Failure::deferred,
                fmt::format("someone else started a client in {} mid-edit, so nothing was written",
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

std::optional<os::File> read_config_file(const os::Path& data_dir) {
    return os::read_file(data_dir / "cc_config.xml", boinc::largest_other_file);
}

}  // namespace

os::Descriptor lock_files(const os::Path& data_dir) {
    auto lock = os::lock_file(data_dir / "lockfile");
    if (!lock) throw_other_client(data_dir);
    return std::move(*lock);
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
        throw Error(Failure::deferred,
                    fmt::format("{} was changed mid-edit, so nothing was written",
                                file.before.path.native()),
                    "run this again");
    }
    os::throw_if_interrupted();
    for (os::Replacement& replacement : replacements) replacement.commit(hooks.written);
}

std::string config_text(const os::Path& data_dir) {
    auto file = read_config_file(data_dir);
    return file ? std::move(file->text) : "";
}

void write_config(const os::Path& data_dir, const std::string& text, const WriteHooks& hooks) {
    const os::Path path = data_dir / "cc_config.xml";
    const auto file = read_config_file(data_dir);
    if (!file) {
        if (os::name_exists(path)) {
            throw Error(Failure::bad_input, path.native() + " is a link that leads nowhere",
                        "make the file that it names");
        }
        const os::Credentials us = os::acting_credentials();
        return os::Replacement{path, text, {us.user, us.group, 0644}}.commit(hooks.written);
    }
    hooks.before({{"cc_config", file->text}});
    const os::Path target = os::resolved(path);
    if (text.empty() && target == path) {
        os::remove_file(path);
    } else if (os::may_write(target.parent_path())) {
        return os::Replacement{target, text, file->status}.commit(hooks.written);
    } else {
        // Debian links to a file of the client's in a folder of root's. We stay its user, since a
        // link in the data folder could lead root anywhere.
        os::overwrite(*file, text);
    }
    hooks.written();
}

void require_room(const boinc::DataDirFiles& files) {
    const std::uintmax_t needed = 3 * files.editable.state.text.size() + os::mebibyte;
    if (os::free_space(files.folder) >= needed) return;
    throw Error(
        Failure::io,
        fmt::format("{} has too little space to stop the client safely", files.folder.native()),
        fmt::format("free at least {} MiB", needed / os::mebibyte + 1));
}

}  // namespace retime::client
