// One reading of a data folder: the host that the client would load from it, and the files' bytes.
#pragma once

#include <map>

#include "retime/boinc/client_config.hpp"
#include "retime/model/finding.hpp"
#include "retime/os/file.hpp"

namespace retime::boinc {

inline constexpr std::size_t largest_state_file = 512 * os::mebibyte;
inline constexpr std::size_t largest_other_file = 16 * os::mebibyte;

// The files that hold numbers we edit.
struct EditableFiles {
    os::File state;
    std::map<std::string, os::File> app_infos;  // by project URL
};

struct DataDirFiles {
    os::Path folder;
    EditableFiles editable;
    Host host;
    ClientConfig config;
    std::vector<std::string>
        would_discard;  // what the client would discard at its next start, and why
    Findings findings;
};

os::Path project_folder(const os::Path& folder, const Project& project);

// A running client replaces its state file now and then, so an absent one is waited for.
DataDirFiles read_data_dir(const os::Path& folder, bool client_is_running);

Finding card_unused(const Card& card);

// Throws if the client would ignore or misread its state file.
void check_state_file(const os::Path& folder);

// The projects that the client would load from these texts.
std::vector<Project> load_projects(const os::Path& folder, const EditableFiles& editable);

// What the task in this slot saved last, if it is the named one and has saved anything.
std::optional<Progress> read_checkpoint(const os::Path& folder, int slot, std::string_view task);

}  // namespace retime::boinc
