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

// These names are the stored format. Renaming a member here needs a migration.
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
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CardId, vendor, number)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TaskId, project, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessId, pid, birth)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, program, arguments, environment, output, errors, nice,
                                   io_priority, umask, cpus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Supervision, kind, unit, launch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Snooze, activity, mode, until)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Seat, task, app, vendor, gpus, cards)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Wave, seats, hidden)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Journal, stage, client, supervision, parked_until, start_delay,
                                   snoozes, waves, held)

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
