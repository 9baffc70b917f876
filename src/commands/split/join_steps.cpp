// The steps back to one client. Tasks never move between clients, so each extra client must first
// finish and report all that it has.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "retime/client/extra_clients.hpp"
#include "retime/commands/apply.hpp"
#include "retime/model/text.hpp"
#include "split_host.hpp"

namespace retime::commands {
namespace {

std::size_t tasks_in(const std::vector<Project>& projects) {
    std::size_t count = 0;
    for (const Project& project : projects) count += project.tasks.size();
    return count;
}

// What would keep its tasks there for ever.
std::vector<std::string> stuck_tasks(const Part& extra, const std::vector<Project>& projects) {
    const auto modes = extra.client().status().modes;
    const auto is_off = [&](Activity activity) {
        return modes.at(activity).permanent == RunMode::never;
    };
    std::vector<std::string> reasons;
    if (is_off(Activity::network)) reasons.emplace_back("its network activity is suspended");
    if (is_off(Activity::tasks) || is_off(Activity::gpu)) {
        reasons.emplace_back("its computing is suspended");
    }
    for (const Project& project : projects) {
        for (const Task& task : project.tasks) {
            const auto vendor = project.resources_of(task).vendor;
            const bool has_card = std::ranges::any_of(extra.host().cards, [&](const Card& card) {
                return card.id.vendor == vendor && card.use == CardUse::used;
            });
            if (task.finished) continue;
            if (task.suspended || project.suspended) {
                reasons.push_back(task.name + " is suspended");
            } else if (!has_card) {
                reasons.push_back(task.name + " has no card to run on");
            }
        }
    }
    return first_few(std::move(reasons));
}

Error wait_for_tasks(SplitHost& host, const Part& extra, const std::vector<Project>& projects) {
    const std::vector<std::string> stuck = stuck_tasks(extra, projects);
    const std::string message = fmt::format(
        "every task is safe. The client for the {} fetches no more, but has {} to finish and "
        "report",
        extra.name, count_of(tasks_in(projects), "task"));
    const std::string remedy =
        "run `sudo boinc-retime join --yes` again later, unless the watcher runs, which finishes "
        "this by itself. `sudo boinc-retime split --yes` calls it off";
    if (stuck.empty()) return {Failure::deferred, message, remedy};
    return {Failure::deferred, fmt::format("{}, and {}", message, fmt::join(stuck, "; ")),
            fmt::format("resume or abort those tasks in `boincmgr --multiple --namehost localhost "
                        "--gui_rpc_port {}`. Then {}",
                        host.record_of(extra).port, remedy)};
}

Step remove_step(SplitHost& host, const Part& extra) {
    return {"Removing " + extra.title(), [&host, &extra] {
                host.context.launcher.stop(extra.data_dir());
                // A reply that was on its way may have brought tasks. The next step starts it
                // again.
                if (extra.client().process()) return;
                if (tasks_in(extra.client().read_files(false).host.projects) > 0) return;
                const std::string name = extra.name;
                host.close(name);
                client::remove_data_dir(host.data_dir_of(name));
            }};
}

// Gives a step, or else adds to `waits`.
NextStep retire(SplitHost& host, Part& extra, std::vector<Error>& waits) {
    if (!extra.state.process) {
        if (tasks_in(extra.host().projects) == 0) return remove_step(host, extra);
        const CardOwners owners = host.owners();
        for (const CardId card : owners.allowed_by(extra.state.files.config)) {
            if (host.main.state.files.config.ignored.contains(card)) continue;
            throw Error(
                Failure::unavailable,
                fmt::format("{} is stopped and still has tasks, but the main client has its "
                            "card",
                            extra.title()),
                "run `sudo boinc-retime split --yes` first");
        }
        return start_step(host, extra);
    }
    const std::vector<Project> projects = extra.client().projects();
    for (const Project& project : projects) {
        if (project.no_new_tasks) continue;
        return Step{
            fmt::format("Setting \"no new tasks\" on {}, in {}", project.url, extra.title()),
            [&host, &extra, url = project.url] {
                host.record_of(extra).no_new_tasks.insert(url);
                host.save();
                extra.client().set_no_new_tasks(url, true);
            }};
    }
    if (tasks_in(projects) > 0) {
        waits.push_back(wait_for_tasks(host, extra, projects));
    } else if (!extra.client().is_calling_server()) {
        return remove_step(host, extra);
    } else if (host.has_patience()) {
        return Step{"Waiting for a project's reply",
                    [&host] { host.context.clock.wait(Seconds{0.5}); }, true};
    } else {
        waits.emplace_back(Failure::deferred, extra.title() + " is waiting for a project's reply",
                           "run this again in a few minutes");
    }
    return std::nullopt;
}

// With fewer tasks to a card, one of them has to wait, and BOINC gives it the first free card.
void warn_of_waiting_tasks(SplitHost& host) {
    for (const client::ActiveTask& task : host.main.state.active) {
        if (task.scheduled || task.finished || !client::runs_on_gpu(host.main.host(), task.id)) {
            continue;
        }
        add_finding(host.report.findings,
                    {FindingCode::card_changed, Severity::warning,
                     task.id.name + " is started and waiting, and BOINC may resume it on any card",
                     "check that the task goes on"});
    }
}

NextStep give_cards_back(SplitHost& host) {
    const std::string config = host.owners().users_config;
    if (config == host.main.config) return std::nullopt;
    // Without use_all_gpus, the card that returns can displace the one that the main client had.
    if (auto step = drain(host, config)) return step;
    return restart_step(host, host.main,
                        {"give it every card", config, host.record.tasks_per_card > 1,
                         [&host](boinc::DataDirFiles&) { warn_of_waiting_tasks(host); }});
}

// The restart has protected the queue, unless that run died between two of its files.
void protect_queue(SplitHost& host) {
    DataDir& dir = host.main.dir;
    const Planner planner = [&](const boinc::DataDirFiles& files, const Speeds& speeds) {
        Plan plan = plan::make_plan(files.host, speeds, dir.store.edit_history(Field::flops),
                                    dir.options.policy, dir.context.clock.now());
        plan.estimates_off = false;
        return plan;
    };
    const ApplyResult result = apply(dir, host.main.state, planner, plan::Trigger::any_risk, false);
    if (result.error) throw Error{*result.error};
}

}  // namespace

NextStep next_join_step(SplitHost& host) {
    require_running_main_client(host);
    if (auto step = wait_for_answers(host)) return step;
    std::vector<Error> waits;
    for (Part& extra : host.extras) {
        if (auto step = retire(host, extra, waits)) return step;
    }
    if (!waits.empty()) {
        if (auto step = end_drain(host)) return step;
        throw Error{waits.front()};
    }
    if (auto step = restore_settings(host)) return step;
    if (auto step = give_cards_back(host)) return step;
    if (auto step = end_drain(host)) return step;
    return Step{
        "Finishing", [&host] {
            if (!host.record.edits.ignored.empty()) protect_queue(host);
            client::remove_split_dir(host.main.data_dir());
            host.record.extras.clear();
            host.record.tasks_per_card = 0;
            host.is_finished = true;
            host.report.events.push_back({EventKind::status, "the host has one client again"});
        }};
}

}  // namespace retime::commands
