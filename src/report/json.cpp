// The JSON document of docs/json.md. What is absent or empty is null.
#include <cmath>
#include <nlohmann/json.hpp>

#include "retime/report/report.hpp"

namespace retime::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema_version = 1;

template <class Number>
requires std::is_arithmetic_v<Number> Json json_of(Number number) {
    return number;
}

Json json_of(std::monostate) {
    return nullptr;
}

Json json_of(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json json_of(Seconds time) {
    return time.count();
}

Json json_of(WallTime time) {
    return std::llround(std::floor(time.time_since_epoch().count()));
}

Json json_of(CardId card) {
    return to_string(card);
}

Json json_of(const Error& error) {
    return {{"exit_code", static_cast<int>(error.failure())},
            {"message", error.what()},
            {"remedy", json_of(error.remedy())}};
}

template <class Value>
Json json_of(const std::optional<Value>& value) {
    return value ? json_of(*value) : Json();
}

std::string_view outcome_of(const Report& report) {
    if (report.error) return report.error->failure() == Failure::deferred ? "deferred" : "failed";
    if (report.changed) return "changed";
    return report.would_change() ? "would-change" : "unchanged";
}

Json json_of(const Device& device) {
    const Speed speed = device.speed.value_or(Speed{.note = device.failure});
    const Identity& identity = device.identity;
    return {
        {"id", device.id},
        {"name", device.name},
        {"use", device.use ? Json(to_string(*device.use)) : Json()},
        {"source", device.speed ? Json(to_string(speed.source)) : Json()},
        {"fp32_gflops", device.speed ? Json(speed.fp32.value / giga) : Json()},
        {"fp64_gflops", speed.fp64 ? Json(speed.fp64->value / giga) : Json()},
        {"memory_gb_per_s", speed.bytes_per_second ? Json(*speed.bytes_per_second / giga) : Json()},
        {"noise", json_of(speed.noise)},
        {"share_of_peak", json_of(speed.share_of_peak)},
        {"backend", json_of(speed.backend)},
        {"doubtful", speed.doubtful},
        {"reason", json_of(speed.note)},
        {"notes", speed.probe_notes},
        {"pci", json_of(identity.pci)},
        {"uuid", json_of(identity.uuid)},
        {"cuda_ordinal", json_of(identity.cuda_ordinal)},
        {"smi_index", json_of(identity.smi_index)},
        {"opencl_index", json_of(identity.opencl_index)}};
}

Json json_of(const Change& change) {
    return {{"project", change.id.project},
            {"target", change.id.target},
            {"field", to_string(change.id.field)},
            {"old", change.old_value},
            {"new", change.new_value},
            {"reason", change.reason}};
}

Json json_of(const AppHeadroom& app) {
    Json headroom = Json::object();
    Json observed = Json::object();
    for (const auto& [card, on_card] : app.cards) {
        headroom[to_string(card)] = on_card.headroom;
        if (on_card.samples > 0) observed[to_string(card)] = on_card.samples;
    }
    return {{"project", app.project},
            {"version", app.version},
            {"tasks", app.tasks},
            {"tasks_at_risk", app.tasks_at_risk},
            {"work_left_s", app.work_left.count()},
            {"min_headroom", app.min_headroom},
            {"flops_basis", app.flops_basis ? Json(to_string(*app.flops_basis)) : Json()},
            {"headroom", headroom},
            {"observed", observed}};
}

Json json_of(const Risk& risk) {
    return {{"project", risk.task.project},
            {"task", risk.task.name},
            {"limit_s", risk.limit.count()},
            {"expected_s", risk.expected.count()},
            {"device", json_of(risk.card)},
            {"basis",
             std::array{"speed", "observed", "progress"}.at(static_cast<std::size_t>(risk.basis))},
            {"will_be_aborted", risk.will_be_aborted()}};
}

Json json_of(const RunningTask& running) {
    return {{"project", running.task.project},   {"task", running.task.name},
            {"device", json_of(running.card)},   {"elapsed_s", running.elapsed.count()},
            {"limit_s", json_of(running.limit)}, {"expected_s", json_of(running.expected)}};
}

Json protection_of(const Report& report) {
    if (!report.protection) return nullptr;
    const Protection& protection = *report.protection;
    const auto& stats = report.restart_stats;
    return {{"protected", protection.is_known ? Json(protection.is_protected()) : Json()},
            {"reason", json_of(protection.reason)},
            {"watcher_running", protection.watcher_running},
            {"schedule_s", json_of(protection.schedule)},
            {"last_check_s", json_of(protection.since_check)},
            {"restarts", stats ? Json(stats->restarts) : Json()},
            {"tasks_saved", stats ? Json(stats->tasks_saved) : Json()}};
}

Json json_of(const Event& event) {
    return {{"time", json_of(event.time)},        {"event", to_string(event.kind)},
            {"message", event.message},           {"severity", to_string(event.severity)},
            {"code", json_of(event.code)},        {"remedy", json_of(event.remedy)},
            {"data_dir", json_of(event.data_dir)}};
}

Json json_of(const RunGroup& group) {
    return {{"project", group.project},
            {"version", json_of(group.version)},
            {"device", json_of(group.card)},
            {"device_name", json_of(group.card_name)},
            {"source", group.card ? "observed" : "job-log"},
            {"succeeded", group.count(TaskOutcome::succeeded)},
            {"timed_out", group.count(TaskOutcome::timed_out)},
            {"failed", group.count(TaskOutcome::failed)},
            {"running", group.count(TaskOutcome::running)},
            {"median_s", json_of(group.quantile(0.5))},
            {"slow_tail_s", json_of(group.quantile(tail_share))},
            {"limit_s", group.card ? Json(group.runs.back().limit.count()) : Json()},
            {"project_name", group.project_name},
            {"saved", group.count_saved()},
            {"from", json_of(group.from())},
            {"to", json_of(group.to())},
            {"tasks_per_day", json_of(group.tasks_per_day())}};
}

Json json_of(const Finding& finding) {
    std::string remedy = finding.remedy;
    for (const std::string& more : finding.more_remedies) remedy += '\n' + more;
    return {
        {"code", to_string(finding.code)},
        {"severity", to_string(finding.severity)},
        {"message", finding.message},
        {"evidence", finding.evidence.empty() ? std::vector{finding.message} : finding.evidence},
        {"remedy", remedy}};
}

Json json_of(const CompatTable& versions) {
    Json fits = Json::array();
    for (const VersionCompat& version : versions) {
        for (const auto& [card, result] : version.cards) {
            fits.push_back({{"project", version.project},
                            {"version", version.label},
                            {"device", to_string(card)},
                            {"answer", std::array{"runs", "cannot-run", "unknown"}.at(
                                           static_cast<std::size_t>(result.answer))},
                            {"evidence", result.evidence}});
        }
    }
    return fits;
}

Json json_of(const RuleInForce& line) {
    const auto& [vendor, card, app] = line.rule;
    return {{"project", line.project},
            {"app", app.empty() ? Json{} : Json(app)},
            {"vendor", vendor ? Json(to_string(*vendor)) : Json{}},
            {"device_num", card ? Json(*card) : Json{}},
            {"added_by_retime", line.is_ours},
            {"reason", line.reason.empty() ? Json{} : Json(line.reason)}};
}

Json json_of(const RuleLine& line) {
    return {{"project", line.rule.project},
            {"app", line.rule.app},
            {"device", to_string(line.rule.card)},
            {"xml", line.text},
            {"action",
             std::array{"propose", "add", "remove"}.at(static_cast<std::size_t>(line.action))}};
}

Json json_of(const Move& move) {
    return {{"project", move.task.project},
            {"task", move.task.name},
            {"from", move.from},
            {"to", label_of(move.to)},
            {"old_limit_s", move.old_limit.count()},
            {"new_limit_s", move.new_limit.count()}};
}

Json json_of(const Part& part) {
    Json cards = Json::array();
    for (const Card& card : part.cards) cards.push_back(to_string(card.id));
    return {{"data_dir", part.data_dir},
            {"port", part.port},
            {"cards", cards},
            {"tasks_per_card", part.tasks_per_card > 0 ? Json(part.tasks_per_card) : Json()}};
}

Json json_of(const ShownSetting& setting) {
    constexpr std::array sources{"default", "file", "variable", "option"};
    return {{"key", setting.key},
            {"project", json_of(setting.project)},
            {"value", std::visit([](const auto& value) { return json_of(value); }, setting.value)},
            {"source", sources.at(static_cast<std::size_t>(setting.source))},
            {"origin", json_of(setting.origin)}};
}

template <class Item>
Json json_of(const std::vector<Item>& items) {
    Json array = Json::array();
    for (const Item& item : items) array.push_back(json_of(item));
    return array;
}

Json json_of(const Report& report) {
    Json document;
    document["schema"] = schema_version;
    document["command"] = json_of(report.command);
    document["outcome"] = outcome_of(report);
    document["changed"] = report.changed;
    document["restarted"] = report.restarted;
    document["data_dir"] = json_of(report.data_dir);
    document["client_running"] = report.client_was_running;
    document["protection"] = protection_of(report);
    document["running"] = json_of(report.plan.running);
    document["devices"] = json_of(report.devices);
    document["apps"] = json_of(report.plan.apps);
    document["at_risk"] = json_of(report.plan.risks);
    document["changes"] = json_of(report.plan.changes);
    document["moves"] = json_of(report.plan.moves);
    document["rules"] = json_of(report.rules);
    document["rules_in_force"] = json_of(report.rules_in_force);
    document["parts"] = json_of(report.parts);
    document["fits"] = json_of(report.compat);
    document["next_run_within_s"] = json_of(report.next_run_within);
    document["history"] = json_of(report.history);
    document["events"] = json_of(report.events);
    document["settings"] = json_of(report.settings);
    document["findings"] = json_of(report.all_findings());
    document["error"] = json_of(report.error);
    return document;
}

std::string json_text(const Json& document, int indent = 2) {
    // ASCII only, so that no byte of a name can reach a terminal as a control.
    return document.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string to_json(const Report& report) {
    return json_text(json_of(report));
}

std::string to_json_line(const Event& event, const std::string& host) {
    Json line = json_of(event);
    line["host"] = host;
    return json_text(line, -1);
}

std::string clients_json(std::span<const Report> reports) {
    Json document = json_of(summary_of(reports));
    Json& clients = document["clients"] = Json::array();
    for (const Report& report : reports) {
        if (!report.data_dir.empty()) clients.push_back(json_of(report));
    }
    return json_text(document);
}

}  // namespace retime::report
