#include "known_data_dirs.hpp"

#include <cstdlib>

#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/store/store.hpp"

namespace retime::multi {
namespace {

os::Path list_path() {
    if (os::started_as_root()) return "/var/lib/boinc-retime/clients";
    const char* const home = std::getenv("HOME");
    if (home == nullptr || home[0] != '/') throw Error(Failure::unavailable, "HOME is not set");
    return os::Path{home} / ".local/state/boinc-retime/clients";
}

// Without those that have gone, or have become links to some other folder.
std::set<os::Path> read_list() {
    std::set<os::Path> folders;
    const auto file = os::read_file(list_path(), os::mebibyte);
    if (!file) return folders;
    for (std::string_view rest = file->text; !rest.empty();) {
        const os::Path folder = take_until(rest, '\0');
        std::error_code gone;
        if (std::filesystem::canonical(folder, gone) == folder) folders.insert(folder);
    }
    return folders;
}

void write_list(const std::set<os::Path>& folders) {
    std::string text;
    for (const os::Path& folder : folders) text += folder.native() + '\0';
    const os::Path path = list_path();
    std::error_code shows_below;
    std::filesystem::create_directories(path.parent_path().parent_path(), shows_below);
    os::make_folder(path.parent_path());
    const os::Credentials caller = os::acting_credentials();
    os::Replacement{path, text, {caller.user, caller.group, 0600}}.commit();
}

// Nothing if there is no telling.
std::optional<bool> is_unfinished(const os::Path& folder) {
    const os::ActingAs until_we_have_looked{os::acting_credentials()};
    try {
        os::act_as_owner_of(folder);
        return store::Store{folder, store::Access::read_only}.open_journal().has_value();
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace

std::optional<os::Path> find_data_dir(const std::optional<os::Path>& given) {
    std::set<os::Path> known;
    if (!given && client::all_clients().empty()) failure_of([&] { known = read_list(); });
    for (const os::Path& folder : known) {
        if (is_unfinished(folder) == true) return folder;
    }
    return client::locate_data_dir(given);
}

client::ClientList list_known_clients(const std::optional<os::Path>& given) {
    client::ClientList clients = client::list_clients(given);
    // A list that cannot be read cannot be kept either, and remember_data_dirs says so.
    failure_of([&] {
        for (const os::Path& folder : read_list()) {
            // In a case of doubt, the folder's own report will say what is wrong.
            if (clients.data_dirs.contains(folder) || is_unfinished(folder) == false) continue;
            clients.data_dirs.insert(folder);
        }
    });
    return clients;
}

std::optional<Finding> remember_data_dirs(std::set<os::Path> folders) {
    const auto failure = failure_of([&] {
        const os::AsRoot root;  // a watcher has set it aside by now
        const std::set<os::Path> known = read_list();
        folders.insert(known.begin(), known.end());
        if (folders != known) write_list(folders);
    });
    if (!failure) return std::nullopt;
    return Finding{
        FindingCode::clients_not_recorded, Severity::warning,
        std::string{"the list of BOINC's data folders cannot be saved, which harms no task: "} +
            failure->what(),
        "if boinc-retime is ever killed while BOINC is stopped, run: sudo boinc-retime fix "
        "--data-dir FOLDER"};
}

}  // namespace retime::multi
