// One reading of a data folder: the host that the client would load from it, and the files' bytes.
#pragma once

#include <map>

#include "retime/boinc/app_config.hpp"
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

// What the client noted as it last looked for cards.
struct CardDetection {
    std::optional<WallTime> at;
    std::vector<std::string> warnings;   // of the drivers that it could not use
    std::map<Vendor, int> cards_in_use;  // it chooses them once, as it starts
};

// Settings in a place, or under a name, that the client never looks for.
struct StrayConfig {
    os::Path path;
    std::vector<std::string> places;  // one of which was meant
};

struct DataDirFiles {
    os::Path folder;
    EditableFiles editable;
    Host host;
    ClientConfig config;
    std::vector<std::string>
        would_discard;  // what the client would discard at its next start, and why
    Findings findings;
    CardDetection detection;

    // The user's settings as they are written, even where the client rejects them.
    std::optional<os::File> cc_config;
    std::map<std::string, os::File> app_configs;  // by project URL
    std::vector<StrayConfig> stray_configs;
};

os::Path project_folder(const os::Path& folder, const Project& project);

// Of a running client it reads the last finished save, and waits if the file is being replaced.
DataDirFiles read_data_dir(const os::Path& folder, bool client_is_running);

struct FileRecord {
    bool is_present = false;
    double size = 0;  // 0 where the server gave none
};

// What the state file says of a project's files, by name. Only some commands need it.
std::map<std::string, FileRecord> file_records_of(const DataDirFiles& files,
                                                  const Project& project);

// What a task that has ended wrote to its standard error. It is a stranger's text: match it, and
// never show it.
std::string_view error_output_of(const DataDirFiles& files, const Task& task);

// Throws if the client would ignore or misread its state file.
void check_state_file(const os::Path& folder);

// The projects that the client would load from these texts.
std::vector<Project> load_projects(const os::Path& folder, const EditableFiles& editable);

// What the task in this slot saved last, if it is the named one and has saved anything.
std::optional<Progress> read_checkpoint(const os::Path& folder, int slot, std::string_view task);

}  // namespace retime::boinc
