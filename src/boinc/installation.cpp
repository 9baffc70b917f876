#include "retime/boinc/installation.hpp"

#include <fmt/core.h>

#include "retime/boinc/app_binary.hpp"
#include "retime/model/error.hpp"

namespace retime::boinc {
namespace {

struct FileRecord {
    bool is_present = false;
    double size = 0;  // 0 where the server gave none
};

using FileRecords = std::map<std::pair<std::string, std::string>, FileRecord>;  // by URL and name

FileRecords read_file_records(const DataDirFiles& files) {
    constexpr int file_present = 1;
    FileRecords records;
    for (const Project& project : files.host.projects) {
        for (const AppVersion& version : project.versions) {
            for (const std::string& name : version.files) records[{project.url, name}];
        }
    }
    std::string url;
    for (Scanner scanner{files.editable.state.text}; scanner.next();) {
        if (scanner.at("file") || scanner.at("file_info")) {
            std::string name;
            int status = 0;
            double size = 0;
            scanner.children([&] {
                return scanner.read("name", name) || scanner.read("status", status) ||
                       scanner.read("nbytes", size);
            });
            const auto record = records.find({url, name});
            if (record != records.end()) record->second = {status == file_present, size};
        } else {
            std::ignore = scanner.read("master_url", url) || scanner.skip_text("stderr_out") ||
                          scanner.skip_text("command_line") || scanner.skip_text("cmdline");
        }
    }
    return records;
}

// Any of these makes the client fetch the file again, or fail the tasks that need it.
std::optional<std::string> fault_of(const os::Path& path, const FileRecord& record) {
    try {
        const auto status = os::status_of(path);
        if (!status) return "is missing";
        if (!record.is_present) return "has not been downloaded";
        if (record.size > 0 && static_cast<double>(status->size) != record.size) {
            return fmt::format("has {} bytes and should have {:.0f}", status->size, record.size);
        }
        return std::nullopt;
    } catch (const Error&) {
        return "cannot be examined";
    }
}

}  // namespace

Installations read_installations(const DataDirFiles& files) {
    const FileRecords records = read_file_records(files);
    Installations installations;
    for (const Project& project : files.host.projects) {
        for (const AppVersion& version : project.versions) {
            Installation installation;
            if (version.files.empty()) installation.lacking.emplace_back("it names no program");
            for (const std::string& name : version.files) {
                const os::Path path = project_folder(files.folder, project) / name;
                // On the anonymous platform the client takes whatever is there.
                const FileRecord record =
                    project.has_app_info ? FileRecord{true} : records.at({project.url, name});
                if (const auto fault = fault_of(path, record)) {
                    installation.lacking.push_back(fmt::format("{} {}", name, *fault));
                }
                if (version.resources.vendor == Vendor::nvidia) {
                    installation.code.push_back(read_gpu_code(path));
                }
            }
            installations.emplace(VersionId{project.url, key_of(version)}, std::move(installation));
        }
    }
    return installations;
}

std::string_view error_output_of(const DataDirFiles& files, const Task& task) {
    Scanner scanner{std::string_view{files.editable.state.text}.substr(task.record)};
    while (scanner.next() && !scanner.at("/result")) {
        if (scanner.at("stderr_out")) return scanner.read_raw("</stderr_out>");
    }
    return {};
}

}  // namespace retime::boinc
