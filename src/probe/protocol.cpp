#include "protocol.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "retime/model/text.hpp"

namespace retime::probe {
namespace {

using nlohmann::json;

constexpr int protocol_version = 1;
constexpr double beyond_any_rate = 1e15;  // the fastest card does a sixth of this

template <class Value>
std::optional<Value> optional_in(const json& object, const char* key) {
    const auto found = object.find(key);
    return found == object.end() || found->is_null() ? std::nullopt
                                                     : std::optional{found->get<Value>()};
}

// Drivers print things of their own, so the document is the last line.
json document_of(const os::Outcome& outcome) {
    auto line = trimmed(outcome.output);
    line.remove_prefix(line.rfind('\n') + 1);
    json document = json::parse(line, nullptr, false);
    if (!document.is_object()) {
        throw std::runtime_error("the probe " +
                                 (outcome.succeeded ? "printed no result" : outcome.explanation()));
    }
    if (document.at("protocol") != protocol_version) {
        throw std::runtime_error("the probe is from another release; install boinc-retime again");
    }
    if (const auto error = optional_in<std::string>(document, "error")) {
        throw std::runtime_error(*error);
    }
    if (!outcome.succeeded) throw std::runtime_error("the probe " + outcome.explanation());
    return document;
}

// BOINC prefers the board's name, "AMD Radeon RX 6800 XT", to the chip's, "gfx1030".
std::string name_in(const json& entry) {
    const std::string board{trimmed(optional_in<std::string>(entry, "board_name").value_or(""))};
    return board.empty() ? std::string{trimmed(entry.at("name").get<std::string>())} : board;
}

Device device_in(const json& entry, Backend backend) {
    return {backend,
            entry.at("index").get<int>(),
            name_in(entry),
            parse_vendor(entry.at("vendor").get<std::string>()),
            entry.at("kind") == "cpu",
            optional_in<int>(entry, "platform_index").value_or(0),
            optional_in<std::string>(entry, "pci").value_or(""),
            optional_in<std::string>(entry, "uuid").value_or(""),
            optional_in<int>(entry, "smi_index"),
            optional_in<bool>(entry, "pci_has_domain").value_or(true)};
}

std::optional<double> rate_in(const json& document, const char* key) {
    const auto figure = optional_in<json>(document, key);
    if (!figure) return std::nullopt;
    const auto rate = figure->at("rate").get<double>();
    if (rate < 1e3 || rate > beyond_any_rate) {
        throw std::runtime_error(fmt::format("the probe gave an impossible {} rate", key));
    }
    return rate;
}

}  // namespace

std::string_view to_string(Backend backend) {
    return backend == Backend::cuda ? "cuda" : "opencl";
}

void add_listing(const os::Outcome& outcome, Backend backend, DeviceList& device_list) {
    try {
        const json document = document_of(outcome);
        for (const json& entry : document.at("devices")) {
            device_list.devices.push_back(device_in(entry, backend));
        }
    } catch (const std::exception& error) {
        device_list.failures[backend] = error.what();
    }
}

Measurement read_measurement(const os::Outcome& outcome, const Device& device) {
    try {
        const json document = document_of(outcome);
        const Device measured = device_in(document.at("device"), device.backend);
        if (measured.name != device.name || measured.pci != device.pci) {
            return {{}, "the driver renumbered the cards during the measurement"};
        }

        const json& fp32 = document.at("fp32");
        Speed speed{.source = Source::measured, .fp32 = Flops{rate_in(document, "fp32").value()}};
        if (const auto fp64 = rate_in(document, "fp64")) speed.fp64 = Flops{*fp64};
        speed.bytes_per_second = rate_in(document, "memory");
        speed.noise = optional_in<double>(fp32, "noise");
        if (const auto peak = optional_in<double>(fp32, "peak"); peak > 0) {
            speed.share_of_peak = speed.fp32.value / *peak;
        }
        speed.backend = to_string(device.backend);
        speed.note = fmt::format(
            "{}", fmt::join(document.at("doubts").get<std::vector<std::string>>(), "; "));
        speed.doubtful = !speed.note.empty();
        speed.probe_notes = document.value("notes", std::vector<std::string>{});
        return {speed, {}};
    } catch (const std::exception& error) {
        return {{}, error.what()};
    }
}

}  // namespace retime::probe
