#include <nlohmann/json.hpp>

#include "retime/report/report.hpp"

namespace retime::report {
namespace {

using Json = nlohmann::ordered_json;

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

Json app_json(const AppOutlook& app) {
    Json headroom = Json::object();
    for (const auto& [card, value] : app.headroom) headroom[to_string(card)] = value;
    return {{"project", app.project},
            {"version", app.version},
            {"tasks", app.tasks},
            {"tasks_at_risk", app.tasks_at_risk},
            {"headroom", headroom}};
}

Json risk_json(const Risk& risk) {
    return {{"project", risk.task.project},
            {"task", risk.task.name},
            {"limit_s", risk.limit.count()},
            {"expected_s", risk.expected.count()},
            {"device", risk.card ? Json(to_string(*risk.card)) : Json()},
            {"basis", risk.from_progress ? "progress" : "speed"}};
}

Json finding_json(const Finding& finding) {
    return {{"code", finding.code},
            {"severity", to_string(finding.severity)},
            {"message", finding.message},
            {"remedy", finding.remedy}};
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

std::string to_json(const Report& report) {
    Json document;
    document["schema"] = schema_version;
    document["command"] = or_null(report.command);
    document["outcome"] = outcome_of(report);
    document["changed"] = report.changed;
    document["restarted"] = report.restarted;
    document["data_dir"] = or_null(report.data_folder);
    document["client_running"] = report.client_was_running;
    document["devices"] = array_of(report.devices, device_json);
    document["apps"] = array_of(report.plan.apps, app_json);
    document["at_risk"] = array_of(report.plan.risks, risk_json);
    document["changes"] = array_of(report.plan.changes, change_json);
    document["findings"] = array_of(report.all_findings(), finding_json);
    document["error"] = report.error ? error_json(*report.error) : Json();
    // ASCII only, so that no byte of a name can reach a terminal as a control.
    return document.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace retime::report
