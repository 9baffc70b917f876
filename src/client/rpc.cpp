#include "rpc.hpp"

#include <fmt/core.h>
#include <md5.h>

#include <algorithm>

#include "retime/boinc/data_dir_files.hpp"
#include "retime/boinc/names.hpp"
#include "retime/boinc/state_file.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/os/identity.hpp"

namespace retime::client {
namespace {

constexpr char end_of_message = '\003';

os::Socket connect(const os::Process& client, const os::Path& data_dir, Seconds patience) {
    if (boinc::has_flag(client.arguments(), "gui_rpc_unix_domain")) {
        return os::Socket::to_path(client, data_dir / "boinc_socket", patience);
    }
    const auto ports = client.listening_ports();
    if (ports.empty()) {
        throw Error(
            Failure::unavailable,
            fmt::format(
                "BOINC (process {}) is running, but no RPC port was found on which to talk to it",
                client.id().pid),
            fmt::format("{}. If BOINC was started with --no_gui_rpc, start it without that",
                        os::started_as_root() ? "try again in a minute" : "run this with sudo"));
    }
    return os::Socket::to_port(client, ports.front(), patience);
}

std::string md5_hex(std::string_view text) {
    char digest[MD5_DIGEST_STRING_LENGTH];
    return MD5Data(reinterpret_cast<const std::uint8_t*>(text.data()), text.size(), digest);
}

std::string text_of(std::string_view reply, std::string_view element) {
    std::string text;
    for (boinc::Scanner scanner{reply}; scanner.next() && !scanner.read(element, text);) {
    }
    return text;
}

// The client reads a request as signed characters, and takes byte 255 for its end.
std::string escaped_for_request(std::string_view text) {
    std::string safe;
    for (const char c : boinc::escaped(text)) safe += c == '\xff' ? "&#255;" : std::string(1, c);
    return safe;
}

// From "0.2 CPUs + 2 NVIDIA GPUs (devices 0, 1)".
std::vector<int> cards_in(std::string_view resources) {
    std::vector<int> cards;
    const std::size_t mark = resources.find("(device");
    if (mark == std::string_view::npos) return cards;
    auto list = resources.substr(mark, resources.find(')', mark) - mark);
    take_until(list, ' ');
    while (!list.empty()) {
        if (const auto card = parse_number<int>(trimmed(take_until(list, ',')))) {
            cards.push_back(*card);
        }
    }
    return cards;
}

ActiveTask read_active_task(boinc::Scanner& scanner) {
    enum { executing = 1, quit_pending = 8, suspended = 9, scheduled = 2, downloaded = 2 };
    ActiveTask task;
    int state = 0, process_state = 0, scheduler_state = 0;
    double time_left = -1;
    std::string resources;
    scanner.descendants([&] {
        return scanner.read("name", task.id.name) || scanner.read("project_url", task.id.project) ||
               scanner.read("state", state) || scanner.read("active_task_state", process_state) ||
               scanner.read("scheduler_state", scheduler_state) ||
               scanner.read("slot", task.slot) || scanner.read("pid", task.pid) ||
               scanner.read("elapsed_time", task.elapsed) ||
               scanner.read("fraction_done", task.fraction_done) ||
               scanner.read("estimated_cpu_time_remaining", time_left) ||
               scanner.read("edf_scheduled", task.is_urgent) ||
               scanner.read("scheduler_wait", task.is_postponed) ||
               scanner.read("too_large", task.lacks_memory) ||
               scanner.read("swap_too_large", task.lacks_memory) ||
               scanner.read("needs_shmem", task.lacks_shared_memory) ||
               scanner.read("resources", resources);
    });
    task.busy = process_state == executing || process_state == quit_pending;
    task.in_memory = process_state == executing || process_state == suspended;
    task.scheduled = scheduler_state == scheduled;
    task.finished = state > downloaded;
    task.shows_no_time_left = time_left == 0;
    task.cards = cards_in(resources);
    return task;
}

}  // namespace

Rpc::Rpc(const os::Process& client, const os::Path& data_dir, Seconds patience)
    : socket_(connect(client, data_dir, patience)) {
    authenticate(data_dir);
}

std::string Rpc::call(std::string_view request) {
    socket_.send(fmt::format("<boinc_gui_rpc_request>\n{}\n</boinc_gui_rpc_request>\n{}", request,
                             end_of_message));
    return socket_.receive_until(end_of_message, boinc::largest_state_file);
}

void Rpc::command(std::string_view request) {
    const std::string reply = call(request);
    if (contains(reply, "<success/>")) return;
    throw Error(Failure::unavailable,
                fmt::format("the client refused {}>: {}", request.substr(0, request.find('>')),
                            text_of(reply, "error")));
}

void Rpc::authenticate(const os::Path& data_dir) {
    const os::Path path = data_dir / "gui_rpc_auth.cfg";
    const auto file = os::read_file(path, boinc::largest_other_file);
    constexpr std::size_t longest_password = 255;
    std::string_view lines = file ? std::string_view{file->text}.substr(0, longest_password) : "";
    const std::string secret = text_of(call("<auth1/>"), "nonce") +=
        trimmed(take_until(lines, '\n'));
    if (!contains(
            call(fmt::format("<auth2>\n<nonce_hash>{}</nonce_hash>\n</auth2>", md5_hex(secret))),
            "<authorized/>")) {
        throw Error(Failure::permission,
                    fmt::format("the client does not accept the password in {}", path.native()),
                    "BOINC reads that file only when it starts: put the old password back, or "
                    "restart BOINC");
    }
}

ClientStatus Rpc::status() {
    const std::string reply = call("<get_cc_status/>");
    const auto number = [&](const std::string& element) {
        return parse_number<double>(text_of(reply, element)).value_or(0);
    };
    const auto mode = [&](const std::string& element) {
        return static_cast<RunMode>(std::clamp(number(element), 1.0, 3.0));
    };
    const auto reason = [&](const std::string& element) {
        return SuspendReason{parse_number<int>(text_of(reply, element)).value_or(0)};
    };
    const auto status_of = [&](const std::string& name) {
        return ModeStatus{mode(name), mode(name + "_perm"), Seconds{number(name + "_delay")}};
    };
    if (!contains(reply, "<cc_status>")) {
        throw Error(Failure::unavailable, "the client does not report its status");
    }
    return {{{Activity::tasks, status_of("task_mode")},
             {Activity::gpu, status_of("gpu_mode")},
             {Activity::network, status_of("network_mode")}},
            number("task_suspend_reason") != 0 || number("gpu_suspend_reason") != 0,
            reason("task_suspend_reason"),
            reason("gpu_suspend_reason"),
            number("network_suspend_reason") != 0};
}

std::vector<ActiveTask> Rpc::active_tasks() {
    const std::string reply = call("<get_results>\n<active_only>1</active_only>\n</get_results>");
    if (!contains(reply, "<results>")) {
        throw Error(Failure::unavailable, "the client does not list its tasks");
    }
    std::vector<ActiveTask> tasks;
    for (boinc::Scanner scanner{reply}; scanner.next();) {
        if (scanner.at("result")) tasks.push_back(read_active_task(scanner));
    }
    return tasks;
}

std::vector<Project> Rpc::projects() {
    boinc::StateRecord state = boinc::parse_state(call("<get_state/>"), "the client's reply");
    std::vector<Project> projects;
    std::vector<std::string> unlinked;
    for (boinc::ProjectRecord& record : state.projects) {
        projects.push_back(boinc::link_tasks(std::move(record), state, unlinked));
    }
    return projects;
}

bool Rpc::is_calling_server() {
    return contains(call("<get_project_status/>"), "<scheduler_rpc_in_progress/>");
}

bool Rpc::leaves_apps_in_memory() {
    return text_of(preferences_text(), "leave_apps_in_memory") != "0";
}

Preferences Rpc::preferences() {
    const std::string reply = preferences_text();
    const auto share = [&](std::string_view element) {
        const double percent = parse_number<double>(text_of(reply, element)).value_or(0);
        return percent > 0 ? percent / 100 : 1;
    };
    return {std::min(share("max_ncpus_pct"), share("niu_max_ncpus_pct")),
            std::min(share("ram_max_used_busy_pct"), share("ram_max_used_idle_pct"))};
}

std::optional<WallTime> Rpc::config_reread_at() {
    const std::string reply = call("<get_messages>\n<seqno>0</seqno>\n</get_messages>");
    std::size_t message = reply.rfind("Re-reading cc_config.xml");
    if (message == std::string::npos) {
        if (text_of(reply, "seqno") == "1") return std::nullopt;
        message = 0;
    }
    const auto time = parse_number<double>(text_of(reply.substr(message), "time"));
    if (!time) throw Error(Failure::unavailable, "the client does not show its event log");
    return WallTime{Seconds{*time}};
}

std::map<TaskId, TaskEnd> Rpc::reported_tasks() {
    const std::string reply = call("<get_old_results/>");
    std::map<TaskId, TaskEnd> ends;
    for (boinc::Scanner scanner{reply}; scanner.next();) {
        if (!scanner.at("old_result")) continue;
        TaskId task;
        TaskEnd end;
        Seconds completed{};
        scanner.descendants([&] {
            return scanner.read("project_url", task.project) ||
                   scanner.read("result_name", task.name) ||
                   scanner.read("exit_status", end.exit_status) ||
                   scanner.read("elapsed_time", end.elapsed) || scanner.read("app_name", end.app) ||
                   scanner.read("completed_time", completed);
        });
        end.at = WallTime{completed};
        ends[task] = end;
    }
    return ends;
}

void Rpc::set_mode(Activity activity, RunMode mode, Seconds duration) {
    constexpr std::array operations{"set_run_mode", "set_gpu_mode", "set_network_mode"};
    constexpr std::array modes{"always", "auto", "never"};
    command(fmt::format("<{0}>\n<{1}/>\n<duration>{2:f}</duration>\n</{0}>",
                        operations.at(static_cast<std::size_t>(activity)),
                        modes.at(static_cast<std::size_t>(mode) - 1), duration.count()));
}

void Rpc::act_on(const TaskId& target, std::string_view operation) {
    const std::string reply = call(
        fmt::format("<{0}>\n<project_url>{1}</project_url>\n<name>{2}</name>\n</{0}>", operation,
                    escaped_for_request(target.project), escaped_for_request(target.name)));
    if (contains(reply, "<success/>") || contains(lower_case(reply), "no such")) return;
    throw Error(
        Failure::unavailable,
        fmt::format("the client refused <{}> for {}: {}", operation,
                    target.name.empty() ? target.project : target.name, text_of(reply, "error")));
}

void Rpc::suspend(const TaskId& task) {
    act_on(task, "suspend_result");
}

void Rpc::resume(const TaskId& task) {
    act_on(task, "resume_result");
}

void Rpc::resume_project(const std::string& url) {
    act_on({.project = url}, "project_resume");
}

void Rpc::set_no_new_tasks(const std::string& url, bool is_set) {
    act_on({.project = url}, is_set ? "project_nomorework" : "project_allowmorework");
}

// Only its log shows which options a client has in force.
ClientIdentity Rpc::identity() {
    const std::string state = call("<get_state/>");
    return {boinc::identity_in(state),
            contains(call("<get_messages/>"), "Config: allow multiple clients"),
            boinc::parse_state(state, "the client's reply").cards};
}

std::string Rpc::preferences_text() {
    return call("<get_global_prefs_working/>");
}

void Rpc::reread_preferences() {
    command("<read_global_prefs_override/>");
}

void Rpc::reread_config() {
    command("<read_cc_config/>");
}

void Rpc::quit() {
    command("<quit/>");
}

}  // namespace retime::client
