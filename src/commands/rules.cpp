#include "rules.hpp"

#include <fmt/core.h>

#include "retime/boinc/rules.hpp"

namespace retime::commands {
namespace {

std::string config_name(const DataDir& dir) {
    return dir.context.client.data_dir() / "cc_config.xml";
}

void write_config(DataDir& dir, const client::ClientState& state, const std::string& text) {
    restart::Executor& executor = *dir.executor;
    if (const auto failure = executor.then_finish([&] { executor.write_config(state, text); })) {
        throw Error{*failure};
    }
}

Finding warning_for(const Host& host, const ExcludeGpu& rule) {
    Finding finding{FindingCode::rule_covers_all_versions, Severity::warning,
                    fmt::format("a new exclude_gpu rule keeps every version of {} off {}, even one "
                                "that could run there. No task is lost by that",
                                rule.app, to_string(rule.card)),
                    "to take the rule out again, run `sudo boinc-retime undo --rules`"};
    const Project& project = *std::ranges::find(host.projects, rule.project, &Project::url);
    for (const Task& task : project.tasks) {
        if (present_card(project, task) == rule.card &&
            project.versions[task.version].app == rule.app) {
            finding.evidence.push_back(task.name +
                                       " is still on that card, and carries on. BOINC will not be "
                                       "restarted until it ends");
        }
    }
    return finding;
}

}  // namespace

void add_rules(DataDir& dir, const client::ClientState& state, const std::vector<ExcludeGpu>& rules,
               const std::map<ExcludeGpu, std::string>& reasons,
               std::vector<report::RuleLine>& lines) {
    if (rules.empty()) return;
    for (const ExcludeGpu& rule : rules) lines.push_back({rule, boinc::rule_text(rule)});
    const std::string text =
        boinc::with_rules(dir.context.client.config_text(), config_name(dir), rules);
    // Recorded first: a rule that is not on record would pass for the user's own.
    std::vector<std::string> added = dir.store.added_rules();
    for (const ExcludeGpu& rule : rules) {
        add_finding(dir.findings, warning_for(state.host(), rule));
        if (std::ranges::count(added, boinc::rule_text(rule)) == 0) {
            added.push_back(boinc::rule_text(rule));
        }
    }
    dir.store.replace_added_rules(added);
    write_config(dir, state, text);
    for (report::RuleLine& line : lines) {
        line.action = report::RuleAction::add;
        dir.store.note_rule(line.text, {dir.context.clock.now(), reasons.at(line.rule)});
    }
    dir.keep_records();  // the client forgets the failures within the hour
}

std::vector<report::RuleInForce> rules_in_force(DataDir& dir, const Host& host) {
    const std::vector<std::string> added = dir.store.added_rules();
    std::map<std::string, RuleNote> notes = dir.store.rule_notes();
    std::vector<report::RuleInForce> lines;
    for (const Project& project : host.projects) {
        for (const Exclusion& rule : project.exclusions) {
            report::RuleInForce& line =
                lines.emplace_back(report::RuleInForce{project.url, project.name, rule});
            if (!rule.vendor || !rule.card) continue;
            const std::string text =
                boinc::rule_text({project.url, rule.app, {*rule.vendor, *rule.card}});
            line.is_ours = std::ranges::count(added, text) > 0;
            if (line.is_ours) line.reason = notes[text].reason;
        }
    }
    return lines;
}

void remove_added_rules(DataDir& dir, const client::ClientState& state,
                        std::vector<report::RuleLine>& lines) {
    const std::vector<std::string> added = dir.store.added_rules();
    if (added.empty()) return;
    const std::string text = dir.context.client.config_text();
    std::vector<ExcludeGpu> rules = boinc::rules_in(text, config_name(dir));
    std::erase_if(rules, [&](const ExcludeGpu& rule) {
        return std::ranges::count(added, boinc::rule_text(rule)) == 0;
    });
    if (!rules.empty())
        write_config(dir, state, boinc::without_rules(text, config_name(dir), rules));
    for (const ExcludeGpu& rule : rules) {
        lines.push_back({rule, boinc::rule_text(rule), report::RuleAction::remove});
    }
    dir.store.replace_added_rules({});
}

}  // namespace retime::commands
