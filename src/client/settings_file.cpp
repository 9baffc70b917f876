#include "retime/client/settings_file.hpp"

#include <fmt/core.h>

#include "retime/os/identity.hpp"

namespace retime::client {

std::string settings_text(const os::Path& path) {
    auto file = os::read_file(path, boinc::largest_other_file);
    return file ? std::move(file->text) : "";
}

void write_settings(const os::Path& path, const std::string& text, const WriteHooks& hooks) {
    const auto file = os::read_file(path, boinc::largest_other_file);
    if (!file) {
        if (os::name_exists(path)) {
            throw Error(Failure::bad_input, path.native() + " is a link that leads nowhere",
                        "create the file that the link points to, or delete the link");
        }
        const os::Credentials us = os::acting_credentials();
        return os::Replacement{path, text, {us.user, us.group, 0644}}.commit(hooks.written);
    }
    hooks.before({{path.stem(), file->text}});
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

void require_writable(const os::Path& path) {
    const auto file = os::read_file(path, boinc::largest_other_file);
    if (!file && !os::name_exists(path)) return;
    const auto why = file ? os::why_not_replaceable(*file) : "it is a link that leads nowhere";
    if (!why) return;
    if (file && !os::may_write(os::resolved(path).parent_path()) && os::may_write(path)) return;
    throw Error(
        Failure::unavailable,
        fmt::format("every task is safe, but {} cannot be changed: {}", path.native(), *why),
        "let the data folder's owner write to it, then run this again");
}

}  // namespace retime::client
