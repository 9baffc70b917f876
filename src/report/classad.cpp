#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "retime/report/monitoring.hpp"
#include "totals.hpp"

namespace retime::report {
namespace {

// The startd keeps an attribute until it is given another value, so the unknown must be said too.
constexpr std::string_view undefined = "undefined";

// Cron jobs speak the old syntax, where a backslash is special only before a quote. One that ends
// the text is understood only because the closing quote then ends the line.
std::string literal(const std::string& text) {
    std::string quoted = "\"";
    for (const char c : printable(text)) {
        if (c == '"') quoted += '\\';
        quoted += c;
    }
    return quoted + '"';
}

// With a point even if it is whole, or dividing by it would truncate.
std::string literal(double real) {
    const std::string digits = fmt::format("{}", real);
    return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string literal(bool truth) {
    return truth ? "true" : "false";
}

std::string literal(std::size_t count) {
    return std::to_string(count);
}

std::string literal(Flops rate) {
    return literal(rate.value / giga);
}

std::string literal(WallTime time) {
    return std::to_string(static_cast<long long>(time.time_since_epoch().count()));
}

template <class Value>
std::string literal(const std::optional<Value>& value) {
    return value ? literal(*value) : std::string{undefined};
}

template <class Value>
std::optional<Value> only_if(bool is_known, Value value) {
    return is_known ? std::optional{std::move(value)} : std::nullopt;
}

std::optional<std::string> unless_empty(const std::string& text) {
    return only_if(!text.empty(), text);
}

// Adds attributes whose names begin alike.
struct Section {
    std::string& ad;
    std::string prefix;

    template <class Value>
    void add(std::string_view name, const Value& value) const {
        ad += fmt::format("{}{} = {}\n", prefix, name, literal(value));
    }
};

// "nvidia:0" is Nvidia0.
std::string attribute_name_of(const Device& device) {
    std::string name = device.id;
    std::erase(name, ':');
    name.front() = static_cast<char>(name.front() - 'a' + 'A');
    return name;
}

// The names of the first three are those that condor_gpu_discovery uses.
void add_card(const Section& card, const Device& device) {
    const bool has_speed = device.speed.has_value();
    const Speed speed = device.speed.value_or(Speed{.note = device.failure});
    card.add("DeviceName", device.name);
    card.add("DeviceUuid", unless_empty(device.identity.uuid));
    card.add("DevicePciBusId", unless_empty(device.identity.pci));
    card.add("SpeedSource", only_if(has_speed, std::string{to_string(speed.source)}));
    card.add("SpeedDoubtful", only_if(has_speed, speed.doubtful));
    card.add("SpeedNote", unless_empty(speed.note));
    card.add("Fp32Gflops", only_if(has_speed, speed.fp32));
    card.add("Fp64Gflops", speed.fp64);
    card.add("MemoryGBPerSec", only_if(speed.bytes_per_second.has_value(),
                                       speed.bytes_per_second.value_or(0) / giga));
}

void add_client(const Section& client, const Report& report) {
    std::vector<std::string> cards;
    std::ranges::transform(report.devices, std::back_inserter(cards), attribute_name_of);
    client.add("Error", unless_empty(report.error ? report.error->what() : ""));
    client.add("DataDir", unless_empty(report.data_dir));
    client.add("ClientRunning", only_if(has_judged_tasks(report), report.client_was_running));
    client.add("Cards", only_if(!report.error, fmt::format("{}", fmt::join(cards, ","))));
    for (const Device& device : report.devices) {
        add_card({client.ad, client.prefix + attribute_name_of(device)}, device);
    }
}

// Jobs are matched on these, with no source beside them, so they hold no guess. None unless every
// card has one.
std::vector<Flops> trusted_speeds(std::span<const Report> reports) {
    std::vector<Flops> speeds;
    for (const Report& report : reports) {
        if (report.error) return {};
        for (const Device& device : report.devices) {
            if (device.id.starts_with("cpu:")) continue;
            const auto& speed = device.speed;
            if (!speed || speed->source == Source::nominal || speed->doubtful) return {};
            speeds.push_back(speed->fp32);
        }
    }
    return speeds;
}

bool lacks_a_client(const Report& report) {
    return std::ranges::count(report.findings, FindingCode::client_not_handled, &Finding::code) > 0;
}

void add_host(const Section& host, std::span<const Report> reports) {
    const auto has_failed = [](const Report& report) { return report.error.has_value(); };
    const auto has_client = [](const Report& report) { return !report.data_dir.empty(); };
    host.add("Ok", std::ranges::none_of(reports, has_failed));
    host.add("Clients", static_cast<std::size_t>(std::ranges::count_if(reports, has_client)));

    std::optional<Flops> slowest;
    std::optional<Flops> fastest;
    for (const Flops speed : trusted_speeds(reports)) {
        slowest = std::min(slowest.value_or(speed), speed);
        fastest = std::max(fastest.value_or(speed), speed);
    }
    host.add("MinFp32Gflops", slowest);
    host.add("MaxFp32Gflops", fastest);

    const Totals totals =
        std::ranges::any_of(reports, lacks_a_client) ? Totals{} : totals_of(reports);
    host.add("TasksAtRisk", totals.tasks_at_risk);
    host.add("LeastHeadroom", totals.least_headroom);
    host.add("Restarts", totals.restarts);
    host.add("LastSuccess", totals.last_success);
    host.add("Protected", totals.is_protected);
    host.add("TasksSaved", totals.tasks_saved);
}

}  // namespace

std::string to_classad(std::span<const Report> reports) {
    std::string ad;
    add_host({ad, "Retime"}, reports);
    // The first client's names do not change when a second one comes.
    for (std::size_t i = 0; i < reports.size(); ++i) {
        add_client({ad, i == 0 ? "Retime" : fmt::format("RetimeClient{}", i + 1)}, reports[i]);
    }
    return ad;
}

}  // namespace retime::report
