#include "retime/cuda_compat/compat_table.hpp"

#include <fmt/core.h>

#include "retime/cuda_compat/gpu_code.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"

namespace retime::cuda_compat {
namespace {

using boinc::FileRecord;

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

struct AppFiles {
    std::vector<std::string> missing;
    std::vector<GpuCode> code;  // of a version for NVIDIA's cards; the main program first
};

AppFiles read_app_files(const os::Path& folder, const Project& project, const AppVersion& version,
                        const std::map<std::string, FileRecord>& records) {
    AppFiles files;
    if (version.files.empty()) files.missing.emplace_back("it names no program");
    for (const std::string& name : version.files) {
        const auto found = records.find(name);
        // On the anonymous platform the client takes whatever is there.
        const FileRecord record = project.has_app_info     ? FileRecord{true}
                                  : found != records.end() ? found->second
                                                           : FileRecord{};
        if (const auto fault = fault_of(folder / name, record)) {
            files.missing.push_back(fmt::format("{} {}", name, *fault));
        }
        if (version.resources.vendor == Vendor::nvidia) {
            files.code.push_back(read_gpu_code(folder / name));
        }
    }
    return files;
}

CompatResult check_card(const Card& card, const Project& project, const AppVersion& version,
                        const AppFiles& files) {
    const std::string key = key_of(version);
    const auto witness = std::ranges::find_if(project.runs, [&](const TaskRun& run) {
        return run.version == key && run.card == card.id && run.card_name == card.name &&
               shows_that_it_runs(run);
    });
    if (witness != project.runs.end()) {
        return {Compatibility::runs, fmt::format("{} was seen to work there", witness->task)};
    }
    if (card.id.vendor != Vendor::nvidia || contains(version.plan_class, "opencl")) {
        return {Compatibility::unknown, "only CUDA programs can be judged by their files"};
    }
    if (!files.missing.empty()) return {Compatibility::unknown, files.missing.front()};
    return check_code(files.code, card.capability, card.cuda_version);
}

}  // namespace

CompatTable read_compat_table(const boinc::DataDirFiles& files) {
    CompatTable table;
    for (const Project& project : files.host.projects) {
        const os::Path folder = boinc::project_folder(files.folder, project);
        const auto records = boinc::file_records_of(files, project);
        for (const AppVersion& version : project.versions) {
            const AppFiles app_files = read_app_files(folder, project, version, records);
            VersionCompat row{project.url, project.name, key_of(version), label_of(version),
                              app_files.missing};
            for (const Card& card : files.host.cards) {
                if (card.id.vendor != version.resources.vendor) continue;
                row.cards.emplace(card.id, check_card(card, project, version, app_files));
            }
            table.push_back(std::move(row));
        }
    }
    return table;
}

}  // namespace retime::cuda_compat
