// What each client must be told because it is one of several: its share of the CPUs, and how many
// tasks run on each of its cards. Neither needs a restart.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "retime/boinc/split_settings.hpp"
#include "retime/client/settings_file.hpp"
#include "split_host.hpp"

namespace retime::commands {
namespace {

constexpr const char* overrides_name = "global_prefs_override.xml";

os::Path app_config_of(const os::Path& data_dir, const Project& project) {
    return boinc::project_folder(data_dir, project) / "app_config.xml";
}

std::string with_shares(const os::Path& app_config, const GpuShares& shares) {
    return boinc::with_gpu_shares(client::settings_text(app_config), app_config.native(), shares);
}

std::string users_overrides(const SplitHost& host) {
    const MainClientEdits& edits = host.record.edits;
    return boinc::without_preferences(client::settings_text(host.main.data_dir() / overrides_name),
                                      edits.preferences, edits.preferences_before);
}

// What the client of this name is to have in place of `before`.
PreferenceValues preferences_for(const SplitHost& host, const std::string& name,
                                 const PreferenceValues& before) {
    const CardOwners owners = host.owners();
    const Host& main = host.main.host();
    std::vector<double> others;
    const auto add = [&](const std::string& other, int tasks_per_card) {
        if (other == name) return;
        std::ranges::copy(plan::cpus_of_gpu_tasks(main, owners.ids_of(other), tasks_per_card),
                          std::back_inserter(others));
    };
    add("", host.record.tasks_per_card);
    for (const ExtraClient& extra : host.record.extras) add(extra.name, extra.tasks_per_card);
    const bool runs_cpu_work =
        name.empty() && std::ranges::any_of(main.projects, [](auto& project) {
            return std::ranges::any_of(project.versions,
                                       [](auto& version) { return !version.resources.vendor; });
        });
    const int cpus = boinc::identity_in(host.main.state.files.editable.state.text).cpus;
    return plan::adjusted_preferences(before, cpus, others, runs_cpu_work);
}

PreferenceValues users_preferences(const SplitHost& host) {
    const MainClientEdits& edits = host.record.edits;
    return edits.preferences.empty()
               ? boinc::cpu_preferences_in(host.main.client().preferences_text())
               : edits.preferences_before;
}

void write_overrides(const Part& part, const std::string& text) {
    const os::Path path = part.data_dir() / overrides_name;
    if (text != client::settings_text(path)) client::write_settings(path, text);
    if (part.state.process) part.client().read_preferences();
}

// A new client knows no app yet, so it is told of the main client's too.
GpuShares wanted_shares(SplitHost& host, const Part& part, const Project& project) {
    const int count =
        (part.name.empty() ? host.record.tasks_per_card : host.record_of(part).tasks_per_card);
    if (count == 0) return {};
    std::set<Vendor> vendors;
    for (const CardId card : host.owners().ids_of(part.name)) vendors.insert(card.vendor);
    GpuShares shares = plan::shares_for(project, vendors, count);
    for (const Project& same : host.main.host().projects) {
        if (same.url == project.url) shares.merge(plan::shares_for(same, vendors, count));
    }
    return shares;
}

// For the versions in `wanted` that the running client has.
GpuShares shares_in_force(const std::vector<Project>& live, const std::string& url,
                          const GpuShares& wanted) {
    GpuShares shares;
    for (const Project& project : live) {
        for (const AppVersion& version : project.versions) {
            const VersionName name{version.app, version.plan_class};
            if (project.url == url && version.resources.vendor && wanted.contains(name)) {
                shares[name] = version.resources.gpus;
            }
        }
    }
    return shares;
}

// Writes them, and has the client read them: a share outlives the file that set it.
NextStep put_in_force(SplitHost& host, Part& part, const Project& project,
                      const GpuShares& wanted) {
    const os::Path path = app_config_of(part.data_dir(), project);
    const std::string text = with_shares(path, wanted);
    const GpuShares in_force = shares_in_force(part.client().projects(), project.url, wanted);
    bool differs = text != client::settings_text(path);
    bool pauses_a_task = false;
    for (const auto& [version, share] : in_force) {
        constexpr double rounding = 1e-4;
        differs = differs || std::abs(wanted.at(version) - share) > rounding;
        pauses_a_task = pauses_a_task || wanted.at(version) > share + rounding;
    }
    if (!differs) return std::nullopt;
    if (auto loss = plan::obstacle_to_pause(part.host(), host.options.policy);
        pauses_a_task && loss) {
        throw Error(Failure::deferred,
                    fmt::format("fewer tasks are to share a card, but {}", loss->what()),
                    loss->remedy());
    }
    const auto apply = [&host, &part, url = project.url, path, text, in_force] {
        if (part.name.empty()) {
            host.record.edits.shares_before[url].insert(in_force.begin(), in_force.end());
            host.save();
        }
        client::write_settings(path, text);
        part.dir.executor->read_config(
            part.state, part.name.empty() ? host.drain_rules : std::vector<ExcludeGpu>{});
    };
    return Step{
        fmt::format("Setting the tasks for each card of {}, in {}", project.url, part.title()),
        apply};
}

}  // namespace

void check_settings(SplitHost& host) {
    const Part& main = host.main;
    for (const Project& project : main.host().projects) {
        const os::Path path = app_config_of(main.data_dir(), project);
        const bool has_count = std::ranges::any_of(
            host.record.extras, [](const ExtraClient& extra) { return extra.tasks_per_card > 0; });
        if (has_count || host.record.tasks_per_card > 0) with_shares(path, {{{"app", ""}, 1}});
        if (!wanted_shares(host, main, project).empty()) client::require_writable(path);
    }
    const os::Path path = main.data_dir() / overrides_name;
    const PreferenceValues values = preferences_for(host, "", users_preferences(host));
    boinc::with_preferences(users_overrides(host), path.native(), values);
    if (!values.empty()) client::require_writable(path);
}

// Only when the user has asked for a change, so that we never fight their own later edits.
NextStep set_preferences(SplitHost& host) {
    if (!host.record.preferences_are_due) return std::nullopt;
    return Step{"Sharing out the CPUs", [&host] {
                    const PreferenceValues before = users_preferences(host);
                    const auto text_for = [&](const Part& part, const std::string& users) {
                        return boinc::with_preferences(users,
                                                       (part.data_dir() / overrides_name).native(),
                                                       preferences_for(host, part.name, before));
                    };
                    const std::string main_text = text_for(host.main, users_overrides(host));
                    host.record.edits.preferences_before = before;
                    host.record.edits.preferences = preferences_for(host, "", before);
                    host.save();
                    write_overrides(host.main, main_text);
                    for (const Part& extra : host.extras) {
                        const os::Path path = extra.data_dir() / overrides_name;
                        write_overrides(extra, text_for(extra, client::settings_text(path)));
                    }
                    host.record.preferences_are_due = false;
                    host.save();
                }};
}

NextStep set_task_counts(SplitHost& host, Part& part) {
    for (const Project& project : part.host().projects) {
        const GpuShares wanted = wanted_shares(host, part, project);
        if (wanted.empty()) continue;
        if (auto step = put_in_force(host, part, project, wanted)) return step;
    }
    return std::nullopt;
}

NextStep restore_settings(SplitHost& host) {
    MainClientEdits& edits = host.record.edits;
    for (const Project& project : host.main.host().projects) {
        const os::Path path = app_config_of(host.main.data_dir(), project);
        const std::string users = with_shares(path, {});
        if (const auto before = edits.shares_before.find(project.url);
            before != edits.shares_before.end()) {
            if (auto step = put_in_force(host, host.main, project, before->second)) return step;
        } else if (users == client::settings_text(path)) {
            continue;
        }
        return Step{"Putting back " + path.native(), [&host, path, users, url = project.url] {
                        host.record.edits.shares_before.erase(url);
                        host.save();
                        client::write_settings(path, users);
                    }};
    }
    const std::string users = users_overrides(host);
    if (edits.preferences.empty() &&
        users == client::settings_text(host.main.data_dir() / overrides_name)) {
        return std::nullopt;
    }
    return Step{"Putting back the preferences", [&host, users] {
                    write_overrides(host.main, users);
                    host.record.edits.preferences.clear();
                    host.save();
                }};
}

std::map<os::Path, std::string> users_settings(const SplitHost& host) {
    std::map<os::Path, std::string> settings{{overrides_name, users_overrides(host)}};
    for (const Project& project : host.main.host().projects) {
        settings[app_config_of({}, project)] =
            with_shares(app_config_of(host.main.data_dir(), project), {});
    }
    return settings;
}

}  // namespace retime::commands
