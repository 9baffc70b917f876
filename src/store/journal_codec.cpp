#include "journal_codec.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

using nlohmann::json;

template <>
struct nlohmann::adl_serializer<retime::Seconds> {
    static void to_json(json& out, retime::Seconds time) { out = time.count(); }
    static void from_json(const json& in, retime::Seconds& time) {
        time = retime::Seconds{in.get<double>()};
    }
};

template <>
struct nlohmann::adl_serializer<retime::WallTime> {
    static void to_json(json& out, retime::WallTime time) { out = time.time_since_epoch().count(); }
    static void from_json(const json& in, retime::WallTime& time) {
        time = retime::WallTime{retime::Seconds{in.get<double>()}};
    }
};

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
    static void to_json(json& out, const std::optional<Value>& value) {
        if (value) out = *value;
    }
    static void from_json(const json& in, std::optional<Value>& value) {
        if (!in.is_null()) value = in.get<Value>();
    }
};

// Every string from here on is part of the stored format, and never changes.
namespace retime {

NLOHMANN_JSON_SERIALIZE_ENUM(Vendor, {{Vendor::nvidia, "nvidia"},
                                      {Vendor::amd, "amd"},
                                      {Vendor::intel, "intel"}})
NLOHMANN_JSON_SERIALIZE_ENUM(RestartState, {{RestartState::before_stop, "parked"},
                                            {RestartState::stopping, "stopping"},
                                            {RestartState::started, "started"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Activity, {{Activity::tasks, "tasks"},
                                        {Activity::gpu, "gpu"},
                                        {Activity::network, "network"}})
NLOHMANN_JSON_SERIALIZE_ENUM(RunMode, {{RunMode::always, "always"},
                                       {RunMode::automatic, "auto"},
                                       {RunMode::never, "never"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ServiceKind, {{ServiceKind::none, "none"},
                                           {ServiceKind::system_unit, "system-unit"},
                                           {ServiceKind::user_unit, "user-unit"},
                                           {ServiceKind::init_script, "init-script"},
                                           {ServiceKind::commands, "commands"}})

// Marks a key that release 0.1.0 did not write. Where it is absent, its member keeps its default.
struct Added {};

// `key` is called with each member and its stored name.
void keys_of(CardId& value, auto key) {
    key("vendor", value.vendor);
    key("number", value.device_num);
}

void keys_of(TaskId& value, auto key) {
    key("project", value.project);
    key("name", value.name);
}

void keys_of(ProcessId& value, auto key) {
    key("pid", value.pid);
    key("birth", value.start_id);
}

void keys_of(LaunchSpec& value, auto key) {
    key("program", value.program);
    key("arguments", value.arguments);
    key("environment", value.environment);
    key("output", value.output);
    key("errors", value.errors);
    key("nice", value.nice);
    key("io_priority", value.io_priority);
    key("umask", value.umask);
    key("cpus", value.cpus);
}

void keys_of(ServiceSpec& value, auto key) {
    key("kind", value.kind);
    key("unit", value.unit);
    key("launch", value.launch);
}

void keys_of(Snooze& value, auto key) {
    key("activity", value.activity);
    key("mode", value.mode);
    key("until", value.until);
}

void keys_of(GpuAssignment& value, auto key) {
    key("task", value.task);
    key("app", value.app);
    key("vendor", value.vendor);
    key("gpus", value.gpus);
    key("cards", value.cards);
}

void keys_of(ResumeStep& value, auto key) {
    key("seats", value.assignments);
    key("hidden", value.excluded_gpus);
}

void keys_of(ExcludeGpu& value, auto key) {
    key("project", value.project);
    key("app", value.app);
    key("card", value.card);
}

void keys_of(HeldProject& value, auto key) {
    key("url", value.url);
    key("apps", value.apps);
}

void keys_of(Journal& value, auto key) {
    key("stage", value.state);
    key("client", value.client);
    key("supervision", value.service);
    key("parked_until", value.paused_until);
    key("start_delay", value.start_delay);
    key("snoozes", value.snoozes);
    key("waves", value.resume_order);
    key("held", value.suspended_by_us);
    key("excluded_by_us", value.excluded_by_us, Added{});
    key("is_waiting", value.is_waiting, Added{});
    key("paused_by_us", value.paused_by_us, Added{});
    key("tasks_paused_at", value.tasks_paused_at, Added{});
    key("held_projects", value.held_projects, Added{});
}

template <class Record>
concept HasKeys = requires(Record& record) {
    keys_of(record, [](auto&&...) {});
};

template <HasKeys Record>
void to_json(json& out, const Record& record) {
    Record copy = record;
    keys_of(copy, [&](const char* name, const auto& member, auto...) { out[name] = member; });
}

template <HasKeys Record>
void from_json(const json& in, Record& record) {
    keys_of(record, [&](const char* name, auto& member, auto... added) {
        if (sizeof...(added) == 0 || in.contains(name)) in.at(name).get_to(member);
    });
}

}  // namespace retime

namespace retime::store {
namespace {

// The parser recurses, so a forged journal must be turned away before it exhausts the stack.
class DepthLimit : public json::json_sax_t {
public:
    bool start_object(std::size_t) override { return ++depth_ < deepest; }
    bool start_array(std::size_t) override { return ++depth_ < deepest; }
    bool end_object() override { return --depth_ >= 0; }
    bool end_array() override { return --depth_ >= 0; }
    bool null() override { return true; }
    bool boolean(bool) override { return true; }
    bool number_integer(number_integer_t) override { return true; }
    bool number_unsigned(number_unsigned_t) override { return true; }
    bool number_float(number_float_t, const string_t&) override { return true; }
    bool string(string_t&) override { return true; }
    bool binary(binary_t&) override { return true; }
    bool key(string_t&) override { return true; }
    bool parse_error(std::size_t, const std::string&, const json::exception&) override {
        return false;
    }

private:
    static constexpr int deepest = 16;
    int depth_ = 0;
};

}  // namespace

std::string encode(const Journal& journal) {
    std::string bytes;
    json::to_cbor(json(journal), bytes);
    return bytes;
}

std::optional<Journal> decode(const std::string& bytes) {
    try {
        if (DepthLimit limit; !json::sax_parse(bytes, &limit, json::input_format_t::cbor)) {
            return std::nullopt;
        }
        return json::from_cbor(bytes).get<Journal>();
    } catch (const json::exception&) {
        return std::nullopt;
    }
}

}  // namespace retime::store
