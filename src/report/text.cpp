#include "retime/model/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "doctor_text.hpp"
#include "retime/report/report.hpp"
#include "status_text.hpp"
#include "table.hpp"

namespace retime::report {
namespace {

std::string in_giga(std::optional<double> value) {
    return value ? fmt::format("{:.1f}", *value / giga) : "-";
}

std::string percent(std::optional<double> share) {
    return share ? fmt::format("{:.1f}%", *share * 100) : "-";
}

std::string index_text(std::optional<int> index) {
    return index ? std::to_string(*index) : "-";
}

std::string source_text(const Device& device) {
    std::string text{device.speed ? to_string(device.speed->source) : "not measured"};
    if (device.speed && device.speed->doubtful) text += ", doubtful";
    if (device.use && device.use != CardUse::used) text += ", not in use";
    return text;
}

std::string cards_section(const Report& report) {
    if (report.devices.empty()) {
        return report.data_dir.empty() ? "" : "BOINC has found no NVIDIA, AMD or Intel card.\n";
    }
    Table table{{"card", "name", ">FP32 GFLOPS", ">FP64", ">GB/s", "speed is"}};
    std::map<std::string, std::vector<std::string>> notes;
    for (const Device& device : report.devices) {
        const Speed speed = device.speed.value_or(Speed{.note = device.failure});
        table.add({device.id, device.name, device.speed ? in_giga(speed.fp32.value) : "-",
                   speed.fp64 ? in_giga(speed.fp64->value) : "-", in_giga(speed.bytes_per_second),
                   source_text(device)});
        if (!speed.note.empty()) notes[speed.note].push_back(device.id);
        for (const std::string& note : speed.probe_notes) notes[note].push_back(device.id);
    }
    std::string text = "Cards\n" + table.text();
    for (const auto& [note, ids] : notes) {
        text += fmt::format("  {}: {}\n", fmt::join(ids, ", "), printable(note));
    }
    return text;
}

std::string probe_section(const Report& report) {
    if (report.devices.empty()) return "";
    Table table{{"card", "back end", ">noise", ">of peak", ">CUDA", ">nvidia-smi", ">OpenCL", "PCI",
                 "UUID"}};
    for (const Device& device : report.devices) {
        const Speed speed = device.speed.value_or(Speed{});
        const Identity& names = device.identity;
        table.add({device.id, speed.backend.empty() ? "-" : speed.backend, percent(speed.noise),
                   percent(speed.share_of_peak), index_text(names.cuda_ordinal),
                   index_text(names.smi_index), index_text(names.opencl_index), names.pci,
                   names.uuid});
    }
    return "Measurement and identity\n" + table.text();
}

std::string headroom_text(const CardHeadroom& on_card, double least) {
    return fmt::format("{}{:.1f}{}", on_card.headroom < least ? "! " : "", on_card.headroom,
                       on_card.samples > 0 ? " observed" : "");
}

std::string_view flops_basis_text(FlopsBasis basis) {
    switch (basis) {
        case FlopsBasis::best_card: return "the card that BOINC calls best";
        case FlopsBasis::host_average: return "this host's average";
        case FlopsBasis::no_card: return "no card (it is a first guess)";
        case FlopsBasis::not_learnt: return "other speeds than this host's, so its job log is used";
    }
    return {};
}

// One line where all apps agree.
std::string flops_basis_notes(const std::vector<AppHeadroom>& apps) {
    std::map<FlopsBasis, std::vector<std::string>> versions;
    for (const AppHeadroom& app : apps) {
        if (app.flops_basis) versions[*app.flops_basis].push_back(printable(app.version));
    }
    std::string text;
    for (const auto& [basis, labels] : versions) {
        text += fmt::format("  The server's estimate{} seems to describe {}.\n",
                            versions.size() > 1 ? " for " + listed(first_few(labels)) : "",
                            flops_basis_text(basis));
    }
    return text;
}

std::string headroom_section(const Report& report) {
    if (report.plan.apps.empty()) return "";
    std::set<CardId> cards;
    for (const AppHeadroom& app : report.plan.apps) {
        for (const auto& entry : app.cards) cards.insert(entry.first);
    }
    std::vector<std::string> headings{"project", "app", ">tasks", ">work left", ">at risk"};
    for (const CardId card : cards) headings.push_back('>' + to_string(card));
    Table table{headings};
    for (const AppHeadroom& app : report.plan.apps) {
        std::vector row{app.project_name, app.version, std::to_string(app.tasks),
                        duration_text(app.work_left), std::to_string(app.tasks_at_risk)};
        for (const CardId card : cards) {
            const auto found = app.cards.find(card);
            row.push_back(
                found == app.cards.end() ? "-" : headroom_text(found->second, app.min_headroom));
        }
        table.add(std::move(row));
    }
    const bool is_uniform = std::ranges::all_of(report.plan.apps, [&](const AppHeadroom& app) {
        return app.min_headroom == report.min_headroom;
    });
    return fmt::format("Headroom: time limit over expected run time (! is below {:g}{})\n{}{}",
                       report.min_headroom, is_uniform ? "" : ", or the project's own minimum",
                       table.text(), flops_basis_notes(report.plan.apps));
}

std::string changes_section(const Report& report) {
    std::vector<const Change*> changes;
    for (const Change& change : report.plan.changes) changes.push_back(&change);
    if (changes.empty()) return "";
    // The few changes to a whole project come before the many to its tasks.
    std::ranges::stable_sort(changes, std::greater{},
                             [](const Change* change) { return change->id.field; });
    Table table{{"field", "of", ">old", ">new", "why"}};
    for (std::size_t i = 0; i < std::min(changes.size(), most_rows); ++i) {
        const Change& change = *changes[i];
        table.add({std::string{change.id.field == Field::dcf ? "DCF" : to_string(change.id.field)},
                   change.id.target, fmt::format("{:.4g}", change.old_value),
                   fmt::format("{:.4g}", change.new_value), change.reason});
    }
    return fmt::format("{}\n{}{}", report.changed ? "Changes" : "Changes planned", table.text(),
                       and_more(changes.size()));
}

std::string findings_section(const Report& report) {
    std::string text;
    for (const Finding& finding : report.all_findings()) {
        // The tables say this better, and after an edit both are history.
        const bool is_mended = report.changed && finding.code == FindingCode::estimate_off;
        if (finding.code == FindingCode::limit_too_short || is_mended) continue;
        if (report.error && finding.message == report.error->what()) continue;
        text += fmt::format("{}: {}\n  {}\n", to_string(finding.severity),
                            printable(finding.message), printable(finding.remedy));
    }
    return text;
}

std::string value_text(const SettingValue& value) {
    if (const auto* text = std::get_if<std::string>(&value)) return *text;
    if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
    if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
    return "-";
}

std::string settings_section(const std::vector<ShownSetting>& settings) {
    std::string text;
    for (auto row = settings.begin(); row != settings.end();) {
        const std::string& project = row->project;
        Table table{{"key", "value", "from"}};
        for (; row != settings.end() && row->project == project; ++row) {
            table.add(
                {row->key, value_text(row->value), row->origin.empty() ? "default" : row->origin});
        }
        text += project.empty() ? "Settings\n" : fmt::format("\nProject {}\n", printable(project));
        text += table.text();
    }
    return text;
}

std::string nothing_done(const Report& report) {
    if (report.restarted) return "Nothing was left to change. The client is running again.\n";
    if (!report.next_run_within) return "Nothing to do.\n";
    return fmt::format("Nothing to do yet, with {} at risk. The next run is needed within {}.\n",
                       count_of(report.plan.risks.size(), "task"),
                       duration_text(*report.next_run_within));
}

std::string moves_section(const Report& report) {
    const std::vector<Move>& moves = report.plan.moves;
    if (moves.empty()) return "";
    Table table{{"task", "from", "to", ">old limit", ">new limit"}};
    for (std::size_t i = 0; i < std::min(moves.size(), most_rows); ++i) {
        const Move& move = moves[i];
        table.add({move.task.name, move.from, label_of(move.to), duration_text(move.old_limit),
                   duration_text(move.new_limit)});
    }
    return fmt::format("{}\n{}{}", report.changed ? "Moves" : "Moves planned", table.text(),
                       and_more(moves.size()));
}

std::string edit_summary(const Report& report) {
    const Plan& plan = report.plan;
    if (!plan.has_edits() && !report.rules.empty()) return "";  // their section has said it
    const auto what = plan.moves.empty() ? count_of(plan.changes.size(), "value")
                                         : count_of(plan.moves.size(), "task");
    const std::size_t risks = plan.risks.size();
    const auto rescue =
        risks == 0 ? "" : fmt::format(" to protect {} at risk", count_of(risks, "task"));
    if (report.would_change()) {
        return fmt::format("Would {} {}{}{}. Nothing was written.\n",
                           plan.moves.empty() ? "change" : "move", what, rescue,
                           report.client_was_running ? ", and restart the client" : "");
    }
    if (!report.changed) return nothing_done(report);
    return fmt::format("{} {}{}. {}\n", plan.moves.empty() ? "Changed" : "Moved", what, rescue,
                       report.restarted ? "The client is running again, with every task."
                                        : "The client is not running, and has not been started.");
}

std::string heading(const Report& report) {
    return fmt::format("{} (the client is {})\n", printable(report.data_dir),
                       report.client_was_running ? "running" : "stopped");
}

}  // namespace

std::string to_text(const Report& report) {
    std::vector<std::string> sections;
    if (report.error) {
        // A move that lacks only --yes shows what that would agree to.
        const bool awaits_consent = report.error->failure() == Failure::usage;
        sections = {awaits_consent ? moves_section(report) : "", findings_section(report),
                    report.changed && report.command == "undo" ? rules_section(report) : ""};
    } else if (report.command == "doctor") {
        sections = {heading(report), compat_section(report.compat),
                    rules_in_force_section(report.rules_in_force),
                    diagnosis_section(report.all_findings()), rules_section(report)};
    } else if (report.command == "move") {
        sections = {moves_section(report), findings_section(report), edit_summary(report)};
    } else if (report.command == "status") {
        sections = {protection_section(report) + heading(report),
                    cards_section(report),
                    running_section(report.plan.running),
                    headroom_section(report),
                    risks_section(report),
                    findings_section(report)};
    } else if (report.command == "log") {
        sections = {log_section(report.events), findings_section(report)};
    } else if (report.command == "history") {
        sections = {history_section(report.history), findings_section(report)};
    } else if (report.command == "config") {
        sections = {settings_section(report.settings), findings_section(report)};
    } else if (report.command == "watch") {
        return "";  // its log has said it all
    } else if (report.command == "probe") {
        sections = {cards_section(report), probe_section(report), findings_section(report)};
    } else {
        sections = {report.command == "fix" ? cards_section(report) : "", changes_section(report),
                    findings_section(report), rules_section(report), edit_summary(report)};
    }
    std::erase(sections, "");
    return fmt::format("{}", fmt::join(sections, "\n"));
}

std::string client_heading(const Report& report) {
    return report.data_dir.empty() ? "" : fmt::format("== {}\n", printable(report.data_dir));
}

std::string error_text(const Error& error) {
    const auto line = fmt::format("boinc-retime: {}{}\n",
                                  error.failure() == Failure::deferred ? "deferred: " : "",
                                  printable(error.what()));
    return error.remedy().empty() ? line : fmt::format("{}  {}\n", line, printable(error.remedy()));
}

}  // namespace retime::report
