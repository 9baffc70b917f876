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

// Every string from here on is part of the stored format, and never changes.
namespace retime {

NLOHMANN_JSON_SERIALIZE_ENUM(Vendor, {{Vendor::nvidia, "nvidia"},
                                      {Vendor::amd, "amd"},
                                      {Vendor::intel, "intel"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Stage, {{Stage::parked, "parked"},
                                     {Stage::stopping, "stopping"},
                                     {Stage::started, "started"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Activity, {{Activity::tasks, "tasks"},
                                        {Activity::gpu, "gpu"},
                                        {Activity::network, "network"}})
NLOHMANN_JSON_SERIALIZE_ENUM(RunMode, {{RunMode::always, "always"},
                                       {RunMode::automatic, "auto"},
                                       {RunMode::never, "never"}})
NLOHMANN_JSON_SERIALIZE_ENUM(SupervisorKind, {{SupervisorKind::none, "none"},
                                              {SupervisorKind::system_unit, "system-unit"},
                                              {SupervisorKind::user_unit, "user-unit"},
                                              {SupervisorKind::init_script, "init-script"},
                                              {SupervisorKind::commands, "commands"}})

// `key` is called with each member and its stored name.
void keys_of(CardId& value, auto key) {
    key("vendor", value.vendor);
    key("number", value.number);
}

void keys_of(TaskId& value, auto key) {
    key("project", value.project);
    key("name", value.name);
}

void keys_of(ProcessId& value, auto key) {
    key("pid", value.pid);
    key("birth", value.birth);
}

void keys_of(Launch& value, auto key) {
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

void keys_of(Supervision& value, auto key) {
    key("kind", value.kind);
    key("unit", value.unit);
    key("launch", value.launch);
}

void keys_of(Snooze& value, auto key) {
    key("activity", value.activity);
    key("mode", value.mode);
    key("until", value.until);
}

void keys_of(Seat& value, auto key) {
    key("task", value.task);
    key("app", value.app);
    key("vendor", value.vendor);
    key("gpus", value.gpus);
    key("cards", value.cards);
}

void keys_of(Wave& value, auto key) {
    key("seats", value.seats);
    key("hidden", value.hidden);
}

void keys_of(Journal& value, auto key) {
    key("stage", value.stage);
    key("client", value.client);
    key("supervision", value.supervision);
    key("parked_until", value.parked_until);
    key("start_delay", value.start_delay);
    key("snoozes", value.snoozes);
    key("waves", value.waves);
    key("held", value.held);
}

// A key that format 1 lacks is marked with this, and keeps its member's default where it is absent.
struct Added {};

template <class Record>
concept HasKeys = requires(Record& record) { keys_of(record, [](auto&&...) {}); };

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
