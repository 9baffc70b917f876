#include "retime/model/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "config_text.hpp"
#include "doctor_text.hpp"
#include "edit_text.hpp"
#include "page.hpp"
#include "retime/report/report.hpp"
#include "split_text.hpp"
#include "status_text.hpp"
#include "table.hpp"

namespace retime::report {
namespace {

constexpr std::size_t fewest_cards = 3;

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
    if (device.speed && device.speed->source == Source::nominal) text += " (BOINC's rating)";
    if (device.speed && device.speed->doubtful) text += ", doubtful";
    if (device.use && device.use != CardUse::used) text += ", not in use";
    return text;
}

std::string cards_section(const Report& report, std::size_t rows) {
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
    std::string text = "Cards\n" + table.text(std::max(rows, fewest_cards));
    for (const auto& [note, ids] : notes) {
        if (rows == 1) break;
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

std::string headroom_section(const Report& report, std::size_t rows) {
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
    return fmt::format(
        "Headroom: how many times its run time a task is allowed (! is below {:g}{})\n{}{}",
        report.min_headroom, is_uniform ? "" : ", or its project's own", table.text(rows),
        flops_basis_notes(report.plan.apps));
}

std::string findings_section(const Report& report, Room room) {
    Findings findings = report.all_findings();
    std::erase_if(findings, [&](const Finding& finding) {
        // The tables say this better, and after an edit both are history.
        const bool is_mended = report.edited && finding.code == FindingCode::estimate_off;
        return finding.code == FindingCode::limit_too_short || is_mended ||
               (report.error && finding.message == report.error->what());
    });
    const std::string left_out = cut_to_fit(findings, room);
    std::string text;
    for (const Finding& finding : findings) {
        text += fmt::format("{}: {}\n", to_string(finding.severity), printable(finding.message));
        for (const std::string& line : finding.evidence) {
            if (report.verbose) text += fmt::format("  - {}\n", printable(line));
        }
        if (!finding.remedy.empty()) text += fmt::format("  {}\n", printable(finding.remedy));
    }
    return text + left_out;
}

std::string steps_section(const std::vector<SetupStep>& steps) {
    std::string text;
    for (const SetupStep& step : steps) text += printable(step.text) + '\n';
    return text;
}

std::string setup_summary(const Report& report) {
    if (report.would_change()) {
        return "Nothing was changed. To do this, run the same command without --dry-run.\n";
    }
    if (!report.protection || !report.protection->is_protected()) return protection_section(report);
    return "This host is protected. To check at any time, run: sudo boinc-retime status\n";
}

std::string heading(const Report& report) {
    const std::size_t clients = report.parts.size();
    return fmt::format("BOINC is {} in {}{}\n", report.client_was_running ? "running" : "stopped",
                       printable(report.data_dir),
                       clients > 1 ? fmt::format(", and is split into {} clients", clients) : "");
}

std::vector<std::string> sections_of(const Report& report, Room room) {
    const std::string& command = report.command;
    const std::string findings = findings_section(report, room);
    const std::string values = report.verbose ? values_section(report) : "";
    if (command == "split" || command == "join") return {split_section(report), findings};
    if (report.error) {
        // A move that lacks only --yes shows what that would agree to.
        const bool awaits_consent = report.error->failure() == Failure::usage;
        return {steps_section(report.steps), awaits_consent ? moves_section(report, room.rows) : "",
                findings, report.changed && command == "undo" ? rules_section(report) : ""};
    }
    if (command == "status") {
        return {protection_section(report) + heading(report),
                cards_section(report, room.rows),
                running_section(report.plan.running, room.rows),
                room.rows > 1 ? headroom_section(report, room.rows) : "",
                risks_section(report, room.rows),
                findings};
    }
    if (command == "doctor") {
        return {heading(report), compat_section(report.compat, room.rows),
                rules_in_force_section(report.rules_in_force, room.rows),
                diagnosis_section(report.all_findings(), room), rules_section(report)};
    }
    if (command == "setup") {
        return {steps_section(report.steps), cards_section(report, room.rows), findings,
                setup_summary(report)};
    }
    if (command == "move") {
        return {moves_section(report, room.rows), values, findings, edit_summary(report)};
    }
    if (command == "probe") {
        return {cards_section(report, all_rows), probe_section(report), findings};
    }
    if (command == "log") return {log_section(report.events), findings};
    if (command == "history") return {history_section(report.history), findings};
    if (command == "config") return {config_section(report), findings};
    if (command == "watch") return {};  // its log has said it all
    return {command == "fix" ? cards_section(report, room.rows) : "",
            times_section(report, room.rows),
            values,
            findings,
            rules_section(report),
            edit_summary(report)};
}

std::string page_of(const Report& report, Room room) {
    std::vector<std::string> sections = sections_of(report, room);
    std::erase(sections, "");
    const std::string text = fmt::format("{}", fmt::join(sections, "\n"));
    // People search a log, and cron's mail, a line at a time.
    return report.error || report.command == "log" ? text : wrapped(text);
}

}  // namespace

std::string to_text(const Report& report) {
    const bool is_a_listing = report.command == "log" || report.command == "history" ||
                              report.command == "config" || report.command == "probe";
    if (report.verbose || is_a_listing) return page_of(report, {});
    // Tables give way before findings do.
    constexpr Room rooms[] = {{12},   {6},    {4},    {3},    {2},   {1},
                              {1, 5}, {1, 4}, {1, 3}, {1, 2}, {1, 1}};
    std::string text;
    for (const Room& room : rooms) {
        text = page_of(report, room);
        if (std::ranges::count(text, '\n') <= std::ptrdiff_t{page_lines}) break;
    }
    return text;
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
