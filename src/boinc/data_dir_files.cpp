#include "retime/boinc/data_dir_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "discards.hpp"
#include "retime/boinc/app_config.hpp"
#include "retime/boinc/app_info.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/boinc/job_log.hpp"
#include "retime/boinc/names.hpp"
#include "retime/boinc/state_file.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/identity.hpp"

namespace retime::boinc {
namespace {

constexpr std::size_t jobs_to_fit = 100;
constexpr std::size_t job_log_tail = 32'768;

// A power cut can take the state file and spare the copy from one save before. The client goes on
// from that copy by itself, which is then the best that can be done.
std::optional<std::string> how_to_use_previous_copy(const os::Path& folder,
                                                    bool client_is_running) {
    if (client_is_running) {
        return "the running client still has every task, and writes the file afresh at its next "
               "save. Leave it running, and run this again in a few minutes";
    }
    std::size_t tasks = 0;
    const auto unsound = failure_of([&] {
        const auto copy = os::read_file(folder / "client_state_prev.xml", largest_state_file);
        if (!copy || reason_to_ignore(copy->text)) throw Error(Failure::bad_input, "no sound copy");
        for (const ProjectRecord& record : parse_state(copy->text, copy->path.native()).projects) {
            tasks += record.results.size();
        }
    });
    if (unsound) return std::nullopt;
    return fmt::format(
        "client_state_prev.xml, the client's copy from one save before, is sound and holds {}. "
        "Start the client, which goes on from that copy by itself; then run this again",
        count_of(tasks, "task"));
}

// The one that the client would load. Where that is the previous copy, something is badly wrong,
// and the user must hear of it.
os::File read_state_file(const os::Path& folder, bool client_is_running) {
    std::optional<os::File> file;
    const auto read = [&](const char* name) {
        file = os::read_file(folder / name, largest_state_file);
        return file.has_value();
    };
    // A running client's "next" file is a save under way, which a power cut could still undo.
    if (client_is_running) os::wait_until([&] { return read("client_state.xml"); }, Seconds{2});
    if (!file && (!read("client_state_next.xml") || reason_to_ignore(file->text))) {
        read("client_state.xml");
    }
    if (!file) {
        throw Error(Failure::no_data,
                    fmt::format("there is no client_state.xml in {}", folder.native()),
                    how_to_use_previous_copy(folder, false)
                        .value_or("name BOINC's data folder with --data-dir"));
    }
    if (auto problem = reason_to_ignore(file->text)) {
        problem->cause += ", so the client ignores it";
        const bool is_past_mending = !contains(file->text, "</client_state>");
        reject_state(
            file->path.native(), *problem,
            is_past_mending ? how_to_use_previous_copy(folder, client_is_running) : std::nullopt);
    }
    return std::move(*file);
}

Finding unreadable(const os::Path& path, const ParseError& problem) {
    return {FindingCode::config_unreadable, Severity::warning,
            fmt::format("{}, line {}: {}", path.native(), problem.line, problem.cause),
            "mend that line in a text editor. Until then, boinc-retime goes by as much of the file "
            "as BOINC does"};
}

std::optional<ParseError> adopt_app_info(const os::Path& folder, ProjectRecord& record,
                                         std::string_view text) {
    Project& project = record.project;
    AppInfo info = parse_app_info(text, [&](const std::string& name) {
        return os::status_of(project_folder(folder, project) / name).has_value();
    });
    // The client's own copy of a version has the shares that app_config.xml gave it.
    for (AppVersion& version : info.versions) {
        for (const AppVersion& copy : project.versions) {
            if (copy.app != version.app || copy.number != version.number ||
                copy.plan_class != version.plan_class ||
                copy.resources.vendor != version.resources.vendor) {
                continue;
            }
            version.resources.gpus = copy.resources.gpus;
            version.resources.cpus = copy.resources.cpus;
        }
    }
    project.has_app_info = true;
    project.versions = std::move(info.versions);
    record.apps = std::move(info.apps);
    return info.problem;
}

void add_projects(DataDirFiles& files, StateRecord& state, const EditableFiles& editable) {
    for (ProjectRecord& record : state.projects) {
        if (const auto info = editable.app_infos.find(record.project.url);
            info != editable.app_infos.end()) {
            if (const auto problem = adopt_app_info(files.folder, record, info->second.text)) {
                files.findings.push_back(unreadable(info->second.path, *problem));
            }
        }
        files.host.projects.push_back(link_tasks(std::move(record), state, files.would_discard));
    }
}

void add_config(DataDirFiles& files) {
    files.cc_config = os::read_file(files.folder / "cc_config.xml", largest_other_file);
    const auto& file = files.cc_config;
    if (!file) return;
    files.config = parse_client_config(file->text);
    files.host.forbidden = files.config.forbidden;
    if (const auto& problem = files.config.problem) {
        files.findings.push_back(unreadable(file->path, *problem));
    }
    for (const ProjectExclusion& exclusion : files.config.exclusions) {
        for (Project& project : files.host.projects) {
            if (rule_names_project(exclusion.url, project.url, files.host.client_version)) {
                project.exclusions.push_back(exclusion.rule);
            }
        }
    }
}

void add_cards(DataDirFiles& files, std::vector<Card> summary) {
    for (const Card& card : summary) ++files.detection.cards_in_use[card.id.vendor];
    const os::Path path = files.folder / "coproc_info.xml";
    if (const auto file = os::read_file(path, largest_other_file)) {
        files.host.cards = parse_cards(file->text, path.native(), files.config);
        files.detection.at = file->status.changed();
        files.detection.warnings = parse_detection_warnings(file->text);
        if (const auto others = parse_other_card_names(file->text); !others.empty()) {
            files.findings.push_back(
                {FindingCode::card_not_compared, Severity::info,
                 fmt::format("BOINC has found {}, and boinc-retime compares the speeds of NVIDIA, "
                             "AMD and Intel cards only",
                             listed(others)),
                 "nothing to do: BOINC keeps separate estimates and limits for each such model"});
        }
    } else if (!summary.empty()) {
        files.host.cards = std::move(summary);
        files.findings.push_back({FindingCode::cards_unknown, Severity::warning,
                                  fmt::format("{} is missing, so the cards cannot be told apart, "
                                              "and a task may be at risk unnoticed",
                                              path.native()),
                                  "start BOINC, which writes that file; or give each card's speed "
                                  "in GFLOPS, as in --speed nvidia:0=700"});
    }
}

void add_app_config(DataDirFiles& files, Project& project) {
    const auto file =
        os::read_file(project_folder(files.folder, project) / "app_config.xml", largest_other_file);
    if (!file) return;
    files.app_configs[project.url] = *file;
    if (const auto problem = apply_app_config(file->text, project)) {
        files.findings.push_back(unreadable(file->path, *problem));
    }
}

// Bounds are in the state file, so the tasks can be protected all the same.
void note_read_only_app_info(DataDirFiles& files, Project& project) {
    const auto file = files.editable.app_infos.find(project.url);
    if (file == files.editable.app_infos.end() || !os::acts_as_owner_of(files.folder)) return;
    const auto why = os::why_not_replaceable(file->second);
    if (!why) return;
    project.app_info_is_read_only = true;
    files.findings.push_back(
        {FindingCode::file_read_only, Severity::info,
         fmt::format("the estimates in {} cannot be corrected, as {}. Time limits are "
                     "still raised, so no task will fail because of it",
                     file->second.path.native(), *why),
         "to have estimates corrected too, make it an ordinary file that "
         "belongs to the data folder's owner"});
}

// Only these names are tried, as a project's folder can hold thousands of files, and not every user
// may list it.
constexpr std::array misnamed_cc_configs{"cc_config.xml.txt", "cc_config.xml.xml", "cc_config.XML",
                                         "cc-config.xml",     "ccconfig.xml",      "Cc_config.xml",
                                         "CC_config.xml",     "CC_Config.xml",     "CC_CONFIG.XML"};
constexpr std::array misnamed_app_configs{
    "app_config.xml.txt", "app_config.xml.xml", "app_config.XML", "app-config.xml",
    "appconfig.xml",      "App_config.xml",     "App_Config.xml", "APP_CONFIG.XML"};

// A copy beside the real file is taken for a backup.
void add_stray_configs(DataDirFiles& files) {
    const auto look_for = [&](const os::Path& path, std::vector<std::string> places) {
        if (places.empty() || !os::name_exists(path)) return;
        files.stray_configs.push_back({path, std::move(places)});
    };
    const std::string cc_config = files.folder / "cc_config.xml";
    if (!files.cc_config) {
        for (const char* name : misnamed_cc_configs) {
            look_for(files.folder / name, {cc_config});
        }
    }
    std::vector<std::string> app_configs;
    for (const Project& project : files.host.projects) {
        const os::Path folder = project_folder(files.folder, project);
        app_configs.push_back(folder / "app_config.xml");
        look_for(folder / "cc_config.xml", {cc_config});
        if (files.app_configs.contains(project.url)) continue;
        for (const char* name : misnamed_app_configs) {
            look_for(folder / name, {app_configs.back()});
        }
    }
    if (files.app_configs.empty()) {
        look_for(files.folder / "app_config.xml", app_configs);
        look_for(files.folder / "projects" / "app_config.xml", app_configs);
    }
}

void add_history(DataDirFiles& files, Project& project) {
    const std::string stem = file_stem(project.url);
    if (const auto log =
            os::read_tail(files.folder / fmt::format("job_log_{}.txt", stem), job_log_tail)) {
        project.recent_jobs = parse_job_log(log->text, jobs_to_fit);
    }
    for (Task& task : project.tasks) {
        if (!task.progress) continue;
        const auto saved = read_checkpoint(files.folder, task.progress->slot, task.name);
        if (saved && saved->saved > task.progress->saved) task.progress = saved;
    }
}

}  // namespace

os::Path project_folder(const os::Path& folder, const Project& project) {
    return folder / "projects" / file_stem(project.url);
}

DataDirFiles read_data_dir(const os::Path& folder, bool client_is_running) {
    DataDirFiles files{folder, {read_state_file(folder, client_is_running), {}}};
    EditableFiles& editable = files.editable;
    StateRecord state = parse_state(editable.state.text, editable.state.path.native());
    for (const ProjectRecord& record : state.projects) {
        if (auto info = os::read_file(project_folder(folder, record.project) / "app_info.xml",
                                      largest_other_file)) {
            editable.app_infos.emplace(record.project.url, std::move(*info));
        }
    }
    files.host.client_version = state.client_version;
    files.host.cpu_speed = state.cpu_speed;
    add_projects(files, state, editable);
    add_config(files);
    add_cards(files, std::move(state.cards));
    for (Project& project : files.host.projects) {
        add_app_config(files, project);
        note_read_only_app_info(files, project);
        add_history(files, project);
        list_discards(files, project);
    }
    add_stray_configs(files);
    if (!files.would_discard.empty()) {
        files.findings.push_back(
            {FindingCode::tasks_would_be_discarded, Severity::error,
             fmt::format("the next time that BOINC starts, it will discard {}{}",
                         files.would_discard.front(),
                         files.would_discard.size() > 1
                             ? fmt::format(", and {} more", files.would_discard.size() - 1)
                             : ""),
             "do not start or restart BOINC yet. First put back what is missing, or take the "
             "dont_use option out of cc_config.xml if one is named",
             first_few(files.would_discard)});
    }
    return files;
}

std::map<std::string, FileRecord> file_records_of(const DataDirFiles& files,
                                                  const Project& project) {
    constexpr int file_present = 1;
    std::map<std::string, FileRecord> records;
    for (const std::size_t offset : project.file_records) {
        Scanner scanner{std::string_view{files.editable.state.text}.substr(offset)};
        std::string name;
        int status = 0;
        double size = 0;
        scanner.next();
        scanner.children([&] {
            return scanner.read("name", name) || scanner.read("status", status) ||
                   scanner.read("nbytes", size);
        });
        records[name] = {status == file_present, size};
    }
    return records;
}

std::string_view error_output_of(const DataDirFiles& files, const Task& task) {
    Scanner scanner{std::string_view{files.editable.state.text}.substr(task.record)};
    while (scanner.next() && !scanner.at("/result")) {
        if (scanner.at("stderr_out")) return scanner.read_raw("</stderr_out>");
    }
    return {};
}

void check_state_file(const os::Path& folder) {
    const os::File file = read_state_file(folder, false);
    parse_state(file.text, file.path.native());
}

std::vector<Project> load_projects(const os::Path& folder, const EditableFiles& editable) {
    DataDirFiles files{folder};
    StateRecord state = parse_state(editable.state.text, editable.state.path.native());
    add_projects(files, state, editable);
    return std::move(files.host.projects);
}

std::optional<Progress> read_checkpoint(const os::Path& folder, int slot, std::string_view task) {
    const auto file = os::read_tail(
        folder / "slots" / std::to_string(slot) / "boinc_task_state.xml", os::mebibyte);
    if (!file) return std::nullopt;
    Progress progress{.slot = slot};
    std::string name;
    for (Scanner scanner{file->text}; scanner.next();) {
        std::ignore = scanner.read("result_name", name) ||
                      scanner.read("checkpoint_elapsed_time", progress.saved) ||
                      scanner.read("fraction_done", progress.fraction_done);
    }
    progress.elapsed = progress.fraction_done_at = progress.saved;
    progress.fraction_saved = progress.fraction_done;
    return name == task ? std::optional{progress} : std::nullopt;
}

}  // namespace retime::boinc
