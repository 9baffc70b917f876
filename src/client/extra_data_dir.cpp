// Makes and removes an extra client's folder.
#include <fmt/core.h>
#include <md5.h>

#include <algorithm>
#include <random>

#include "retime/boinc/cards.hpp"
#include "retime/boinc/names.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/client/settings_file.hpp"
#include "retime/model/text.hpp"
#include "retime/os/descriptor.hpp"
#include "retime/os/identity.hpp"

namespace retime::client {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view split_dir_name = "retime-split";
constexpr std::size_t largest_app_file = 4096 * os::mebibyte;

// An extra client's name has no dot in it, so these pass for none.
constexpr const char* half_made = ".new";
constexpr const char* half_removed = ".old";

void throw_if_set(const std::error_code& error, std::string_view verb, const os::Path& path) {
    errno = error.value();
    if (error) os::throw_errno(verb, path.native());
}

void remove_tree(const os::Path& path) {
    std::error_code error;
    fs::remove_all(path, error);
    throw_if_set(error, "remove", path);
}

void make_folder_like(const os::Path& path, const os::Path& model) {
    os::make_folder(path);
    const auto status = os::status_of(model);
    std::error_code error;
    if (status)
        fs::permissions(path, static_cast<fs::perms>(status->permissions) & fs::perms::all, error);
    throw_if_set(error, "set the mode of", path);
}

// Debian's settings belong to root, but a copy belongs to the client.
void write_with_mode(const os::Path& path, std::string_view text, mode_t permissions) {
    const os::Credentials us = os::acting_credentials();
    os::Replacement{path, text, {us.user, us.group, permissions}}.commit();
}

// Always the contents: through a link, one client's write would reach the other.
class Copier {
public:
    Copier(const boinc::DataDirFiles& main, os::Path to, const NewClient& client)
        : main_(main), to_(std::move(to)), client_(client) {}

    void copy(const os::Path& name) const {
        const auto original = os::read_file(main_.folder / name, largest_app_file);
        const auto own = client_.settings.find(name);
        const bool has_own = own != client_.settings.end();
        if (has_own ? own->second.empty() : !original) return;
        os::Path folder;
        for (const os::Path& part : name.parent_path()) {
            folder /= part;
            make_folder_like(to_ / folder, main_.folder / folder);
        }
        write_with_mode(to_ / name, has_own ? own->second : original->text,
                        original ? original->status.permissions : 0644);
    }

    // The account file comes last. A client that found only that would ask for CPU work.
    void copy_projects() const {
        const os::Path path = to_ / "client_state.xml";
        const os::File state = state_file();
        write_with_mode(
            path,
            boinc::with_projects(state.text, main_.editable.state.text,
                                 {client_.projects, processors_of_main_client(), client_.switches}),
            state.status.permissions);
        for (const Project& project : main_.host.projects) {
            if (!client_.projects.contains(project.url)) continue;
            for (const os::Path& name : files_to_copy(main_, project)) copy(name);
        }
    }

    static std::vector<os::Path> files_to_copy(const boinc::DataDirFiles& main,
                                               const Project& project) {
        const os::Path folder = boinc::project_folder({}, project);
        std::vector<os::Path> names{folder / "app_config.xml"};
        if (const auto info = main.editable.app_infos.find(project.url);
            info != main.editable.app_infos.end()) {
            for (const std::string& name : boinc::files_in_app_info(info->second.text)) {
                // The client refuses these names too.
                if (!contains(name, "..") && !name.starts_with('/')) names.push_back(folder / name);
            }
            names.push_back(folder / "app_info.xml");
        }
        names.emplace_back(fmt::format("account_{}.xml", boinc::file_stem(project.url)));
        return names;
    }

private:
    // A client that was killed as it saved would read its "next" file, and miss our edit.
    os::File state_file() const {
        os::File state = boinc::read_data_dir(to_, false).editable.state;
        if (state.path.filename() != "client_state.xml") {
            os::rename_file(state.path, to_ / "client_state.xml");
        }
        return state;
    }

    std::vector<std::string> processors_of_main_client() const {
        const auto cards =
            os::read_file(main_.folder / "coproc_info.xml", boinc::largest_other_file);
        std::vector<std::string> names = boinc::parse_other_card_names(cards ? cards->text : "");
        names.insert(names.begin(), "CPU");
        return names;
    }

    const boinc::DataDirFiles& main_;
    os::Path to_;
    const NewClient& client_;
};

// Without one, any user of the host could control the client.
void give_password(const os::Path& data_dir) {
    const os::Path path = data_dir / "gui_rpc_auth.cfg";
    const std::string text = settings_text(path);
    std::string_view lines = text;
    if (!trimmed(take_until(lines, '\n')).empty()) return;
    std::random_device random;
    write_with_mode(path,
                    fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random()),
                    0640);
}

// People link GPU drivers into the data folder.
void link_libraries(const os::Path& from, const os::Path& to) {
    for (const os::Path& entry : os::entries_of(from)) {
        const std::string name = entry.filename();
        if (!name.starts_with("lib") || !contains(name, ".so")) continue;
        std::error_code error;
        fs::create_symlink(entry, to / name, error);
        throw_if_set(error, "create", to / name);
    }
}

}  // namespace

os::Path split_dir_of(const os::Path& main_dir) {
    return main_dir / split_dir_name;
}

os::Path split_record_of(const os::Path& main_dir) {
    return split_dir_of(main_dir) / "record.cbor";
}

std::vector<os::Path> extra_data_dirs(const os::Path& main_dir) {
    std::vector<os::Path> data_dirs = os::entries_of(split_dir_of(main_dir));
    // Root works in each as its owner, so a link must not lead to another user's folder.
    std::erase_if(data_dirs, [&](const os::Path& entry) {
        std::error_code unknown;
        const auto status = os::status_of(entry);
        return contains(entry.filename().native(), ".") || !status ||
               !fs::is_directory(fs::symlink_status(entry, unknown)) ||
               status->owner != os::status_of_existing(main_dir).owner;
    });
    std::ranges::sort(data_dirs);
    return data_dirs;
}

std::optional<os::Path> main_dir_of(const os::Path& data_dir) {
    const os::Path split_dir = data_dir.parent_path();
    if (split_dir.filename() != split_dir_name) return std::nullopt;
    return split_dir.parent_path();
}

bool uses_account_manager(const os::Path& data_dir) {
    return os::status_of(data_dir / "acct_mgr_url.xml") &&
           os::status_of(data_dir / "acct_mgr_login.xml");
}

std::string derived_cpid(std::string_view main_cpid, std::string_view name) {
    const std::string seed = fmt::format("{} {}", main_cpid, name);
    char digest[MD5_DIGEST_STRING_LENGTH];
    return MD5Data(reinterpret_cast<const std::uint8_t*>(seed.data()), seed.size(), digest);
}

std::uintmax_t room_for_extra_client(const boinc::DataDirFiles& main) {
    std::set<os::Path> names;
    for (const Project& project : main.host.projects) {
        for (os::Path& name : Copier::files_to_copy(main, project)) names.insert(std::move(name));
        for (const AppVersion& version : project.versions) {
            if (!version.resources.vendor) continue;
            for (const std::string& name : version.files) {
                names.insert(boinc::project_folder({}, project) / name);
            }
        }
    }
    constexpr std::uintmax_t for_its_own_files = 16 * os::mebibyte;
    std::uintmax_t room = for_its_own_files;
    for (const os::Path& name : names) {
        room += os::status_of(main.folder / name).value_or(os::FileStatus{}).size;
    }
    return room;
}

void make_split_dir(const os::Path& main_dir) {
    make_folder_like(split_dir_of(main_dir), main_dir);
}

void create_data_dir(const os::Path& data_dir, const boinc::DataDirFiles& main,
                     const NewClient& client) {
    const os::Path draft = data_dir.native() + half_made;
    remove_tree(draft);
    const auto failure = failure_of([&] {
        make_folder_like(draft, main.folder);
        const Copier copier{main, draft, client};
        for (const char* name :
             {"cc_config.xml", "global_prefs.xml", "global_prefs_override.xml", "gui_rpc_auth.cfg",
              "remote_hosts.cfg", "nvc_config.xml", "ca-bundle.crt"}) {
            copier.copy(name);
        }
        give_password(draft);
        link_libraries(main.folder, draft);
        write_with_mode(draft / "client_state.xml",
                        boinc::new_state_file(main.editable.state.text, client.cpid),
                        main.editable.state.status.permissions | 0600U);
        copier.copy_projects();
        os::rename_file(draft, data_dir);
    });
    if (!failure) return;
    remove_tree(draft);  // it may have filled the disk that the main client needs
    throw Error{*failure};
}

void add_projects(const os::Path& data_dir, const boinc::DataDirFiles& main,
                  const NewClient& client) {
    Copier{main, data_dir, client}.copy_projects();
}

void remove_data_dir(const os::Path& data_dir) {
    const os::Path remains = data_dir.native() + half_removed;
    remove_tree(remains);
    os::rename_file(data_dir, remains);
    remove_tree(remains);
}

void remove_split_dir(const os::Path& main_dir) {
    remove_tree(split_dir_of(main_dir));
    os::sync_folder_of(split_dir_of(main_dir));
}

}  // namespace retime::client
