// Why the client has paused all its GPU work.
#include <fmt/core.h>

#include "idle_causes.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

using client::SuspendReason;

std::string exclusive_programs(const DoctorInput& input, std::string_view tag) {
    std::vector<std::string> names;
    const auto& file = input.files.cc_config;
    for (boinc::Scanner scanner{file ? std::string_view{file->text} : ""}; scanner.next();) {
        if (std::string name; scanner.read(tag, name)) names.push_back(std::move(name));
    }
    return names.empty() ? "" : fmt::format(" ({})", listed(first_few(names)));
}

IdleCause pause_for(const DoctorInput& input, SuspendReason reason, bool is_for_gpus) {
    const auto preference = [&](std::string text, std::string_view tag, int value) {
        return IdleCause{
            std::move(text),
            fmt::format("to have BOINC work on, change its computing preferences, or put "
                        "<{0}>{1}</{0}> in {2} and run {3}",
                        tag, value, (input.files.folder / "global_prefs_override.xml").native(),
                        boinccmd(input, "--read_global_prefs_override"))};
    };
    switch (reason) {
        case SuspendReason::batteries:
            return preference("the computer is on batteries", "run_on_batteries", 1);
        case SuspendReason::user_active:
            return preference("BOINC is set to pause while the computer is in use",
                              is_for_gpus ? "run_gpu_if_user_active" : "run_if_user_active", 1);
        case SuspendReason::no_recent_input:
            return preference("BOINC is set to pause when nobody has used the computer lately",
                              "suspend_if_no_recent_input", 0);
        case SuspendReason::cpu_usage:
            return preference("BOINC is set to pause while other programs keep the CPUs busy",
                              "suspend_cpu_usage", 0);
        case SuspendReason::time_of_day:
            return {"BOINC is set not to compute at this time of day",
                    "change the daily schedule in BOINC's computing preferences, or overrule it "
                    "with " +
                        boinccmd(input, "--set_run_mode always")};
        case SuspendReason::benchmarks:
            return {"BOINC is running its CPU benchmarks", "nothing is needed; they take a minute"};
        case SuspendReason::start_delay:
            return {
                "BOINC has just started, and is waiting out its start_delay",
                "nothing is needed; <start_delay> in " + cc_config_path(input) + " sets the wait"};
        case SuspendReason::exclusive_app: {
            const std::string_view tag = is_for_gpus ? "exclusive_gpu_app" : "exclusive_app";
            return {fmt::format("a program that is listed as an {} is running{}", tag,
                                exclusive_programs(input, tag)),
                    fmt::format("close the program, or take its <{}> out of {} and run {}", tag,
                                cc_config_path(input), reread_command(input))};
        }
        case SuspendReason::disk_size:
            return {"BOINC has used all the disk space that it may",
                    "free some space, or allow more in BOINC's computing preferences",
                    Severity::warning};
        case SuspendReason::operating_system:
            return {"the system has asked BOINC to pause",
                    "nothing is needed; the pause ends by itself"};
        default:
            return {"BOINC has paused its work", boinccmd(input, "--get_cc_status") + " says why"};
    }
}

}  // namespace

std::optional<IdleCause> pause_of_all_cards(const DoctorInput& input) {
    const client::ClientStatus& status = input.live->status;
    for (const Activity activity : {Activity::tasks, Activity::gpu}) {
        const auto mode = status.modes.find(activity);
        if (mode == status.modes.end() || mode->second.current != RunMode::never) continue;
        const bool is_gpu = activity == Activity::gpu;
        const std::string_view option = is_gpu ? "--set_gpu_mode" : "--set_run_mode";
        const RunMode permanent = mode->second.permanent;
        const std::string remedy =
            "to resume now, run " +
            boinccmd(input, fmt::format("{} {}", option,
                                        permanent == RunMode::always ? "always" : "auto"));
        if (permanent == RunMode::never) {
            return IdleCause{fmt::format("BOINC's {} mode is set to never", is_gpu ? "GPU" : "run"),
                             remedy};
        }
        return IdleCause{
            fmt::format("a snooze has paused {} for another {}", is_gpu ? "GPU work" : "BOINC",
                        duration_text(mode->second.remaining)),
            remedy};
    }
    // The client updates the reason up to a second after the mode.
    for (const SuspendReason* reason : {&status.task_reason, &status.gpu_reason}) {
        if (*reason != SuspendReason::none && *reason != SuspendReason::user_request) {
            return pause_for(input, *reason, reason == &status.gpu_reason);
        }
    }
    return std::nullopt;
}

}  // namespace retime::doctor
