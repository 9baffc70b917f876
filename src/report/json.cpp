#include "json.hpp"

namespace retime::report {
namespace {

constexpr int schema_version = 1;

template <class Value>
Json or_null(const std::optional<Value>& value) {
    return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

std::string_view outcome_of(const Report& report) {
    if (report.error) return report.error->failure() == Failure::deferred ? "deferred" : "failed";
    if (report.changed) return "changed";
    return report.would_change() ? "would-change" : "unchanged";
}

Json device_json(const Device& device) {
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
        {"noise", or_null(speed.noise)},
        {"share_of_peak", or_null(speed.share_of_peak)},
        {"backend", or_null(speed.backend)},
        {"doubtful", speed.doubtful},
        {"reason", or_null(speed.note)},
        {"notes", speed.probe_notes},
        {"pci", or_null(identity.pci)},
        {"uuid", or_null(identity.uuid)},
        {"cuda_ordinal", or_null(identity.cuda_ordinal)},
        {"smi_index", or_null(identity.smi_index)},
        {"opencl_index", or_null(identity.opencl_index)}};
}

Json change_json(const Change& change) {
    return {{"project", change.id.project},
            {"target", change.id.target},
            {"field", to_string(change.id.field)},
            {"old", change.old_value},
            {"new", change.new_value},
            {"reason", change.reason}};
}

Json app_json(const AppHeadroom& app) {
    Json headroom = Json::object();
    Json observed = Json::object();
    for (const auto& [card, outlook] : app.cards) {
        headroom[to_string(card)] = outlook.headroom;
        if (outlook.samples > 0) observed[to_string(card)] = outlook.samples;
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

Json risk_json(const Risk& risk) {
    return {{"project", risk.task.project},
            {"task", risk.task.name},
            {"limit_s", risk.limit.count()},
            {"expected_s", risk.expected.count()},
            {"device", risk.card ? Json(to_string(*risk.card)) : Json()},
            {"basis",
             std::array{"speed", "observed", "progress"}.at(static_cast<std::size_t>(risk.basis))}};
}

Json seconds_or_null(std::optional<Seconds> time) {
    return time ? Json(time->count()) : Json();
}

Json group_json(const RunGroup& group) {
    return {{"project", group.project},
            {"version", or_null(group.version)},
            {"device", group.card ? Json(to_string(*group.card)) : Json()},
            {"device_name", or_null(group.card_name)},
            {"source", group.card ? "observed" : "job-log"},
            {"succeeded", group.count(TaskOutcome::succeeded)},
            {"timed_out", group.count(TaskOutcome::timed_out)},
            {"failed", group.count(TaskOutcome::failed)},
            {"running", group.count(TaskOutcome::running)},
            {"median_s", seconds_or_null(group.quantile(0.5))},
            {"slow_tail_s", seconds_or_null(group.quantile(tail_share))},
            {"limit_s", group.card ? Json(group.runs.back().limit.count()) : Json()}};
}

Json finding_json(const Finding& finding) {
    std::string remedy = finding.remedy;
    for (const std::string& more : finding.more_remedies) remedy += '\n' + more;
    return {
        {"code", to_string(finding.code)},
        {"severity", to_string(finding.severity)},
        {"message", finding.message},
        {"evidence", finding.evidence.empty() ? std::vector{finding.message} : finding.evidence},
        {"remedy", remedy}};
}

Json fits_json(const CompatTable& versions) {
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

Json rule_json(const RuleLine& line) {
    return {{"project", line.rule.project},
            {"app", line.rule.app},
            {"device", to_string(line.rule.card)},
            {"xml", line.text},
            {"action",
             std::array{"propose", "add", "remove"}.at(static_cast<std::size_t>(line.action))}};
}

Json move_json(const Move& move) {
    return {{"project", move.task.project},
            {"task", move.task.name},
            {"from", move.from},
            {"to", label_of(move.to)},
            {"old_limit_s", move.old_limit.count()},
            {"new_limit_s", move.new_limit.count()}};
}

Json error_json(const Error& error) {
    return {{"exit_code", static_cast<int>(error.failure())},
            {"message", error.what()},
            {"remedy", or_null(error.remedy())}};
}

template <class Item>
Json array_of(const std::vector<Item>& items, Json (*convert)(const Item&)) {
    Json array = Json::array();
    for (const Item& item : items) array.push_back(convert(item));
    return array;
}

}  // namespace

Json document_of(const Report& report) {
    Json document;
    document["schema"] = schema_version;
    document["command"] = or_null(report.command);
    document["outcome"] = outcome_of(report);
    document["changed"] = report.changed;
    document["restarted"] = report.restarted;
    document["data_dir"] = or_null(report.data_dir);
    document["client_running"] = report.client_was_running;
    document["devices"] = array_of(report.devices, device_json);
    document["apps"] = array_of(report.plan.apps, app_json);
    document["at_risk"] = array_of(report.plan.risks, risk_json);
    document["changes"] = array_of(report.plan.changes, change_json);
    document["moves"] = array_of(report.plan.moves, move_json);
    document["rules"] = array_of(report.rules, rule_json);
    document["fits"] = fits_json(report.fits);
    document["next_run_within_s"] = seconds_or_null(report.next_run_within);
    document["history"] = array_of(report.history, group_json);
    document["settings"] = array_of(report.settings, setting_json);
    document["findings"] = array_of(report.all_findings(), finding_json);
    document["error"] = report.error ? error_json(*report.error) : Json();
    return document;
}

std::string to_json(const Report& report) {
    return json_text(document_of(report));
}

std::string json_text(const Json& document) {
    // ASCII only, so that no byte of a name can reach a terminal as a control.
    return document.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace retime::report
