#include "probe_programs/report.hpp"

#include <array>
#include <charconv>
#include <concepts>
#include <cstdio>
#include <initializer_list>
#include <utility>

namespace retime::probe_programs {
namespace {

constexpr unsigned protocol_version = 1;

std::string json(const Device& device);
std::string json(const KernelResult& figure);

std::string json(std::unsigned_integral auto number) {
    return std::to_string(number);
}

// Not printf: a driver may have changed the locale.
std::string json(double number) {
    std::array<char, 32> digits{};
    const auto written =
        std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, 6);
    return {digits.begin(), written.ptr};
}

std::string json(const std::string& text) {
    std::string quoted = "\"";
    for (const char character : text) {
        if (character >= ' ' && character <= '~') {
            if (character == '"' || character == '\\') quoted += '\\';
            quoted += character;
        } else {
            std::array<char, 8> escape{};
            std::snprintf(escape.data(), escape.size(), "\\u%04x",
                          static_cast<unsigned char>(character));
            quoted += escape.data();
        }
    }
    return quoted + '"';
}

template <typename Value>
std::string json(const std::optional<Value>& value) {
    return value ? json(*value) : "null";
}

template <typename Value>
std::string json(const std::vector<Value>& values) {
    std::string items;
    for (const Value& value : values) {
        if (!items.empty()) items += ',';
        items += json(value);
    }
    return '[' + items + ']';
}

std::string object(std::initializer_list<std::pair<std::string, std::string>> fields) {
    std::string members;
    for (const auto& [key, value] : fields) {
        if (!members.empty()) members += ',';
        members += json(key) + ':' + value;
    }
    return '{' + members + '}';
}

std::string json(const Device& device) {
    return object({{"index", json(device.index)},
                   {"name", json(device.name)},
                   {"board_name", json(device.board_name)},
                   {"vendor", json(device.vendor)},
                   {"kind", json(device.kind)},
                   {"platform", json(device.platform)},
                   {"platform_index", json(device.platform_index)},
                   {"driver", json(device.driver)},
                   {"pci", json(device.pci)},
                   {"pci_has_domain", device.pci_has_domain ? "true" : "false"},
                   {"uuid", json(device.uuid)},
                   {"smi_index", json(device.smi_index)},
                   {"memory_bytes", json(device.memory_bytes)}});
}

std::string json(const KernelResult& figure) {
    return object({{"rate", json(figure.rate)},
                   {"noise", json(figure.noise)},
                   {"samples", json(figure.samples)},
                   {"peak", json(figure.peak)}});
}

}  // namespace

std::string pci_address(unsigned domain, unsigned bus, unsigned device) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%04x:%02x:%02x", domain, bus, device);
    return text.data();
}

std::string to_json(const std::string& backend, const Listing& listing) {
    return object({{"protocol", json(protocol_version)},
                   {"backend", json(backend)},
                   {"devices", json(listing.devices)},
                   {"error", json(listing.error)}});
}

std::string to_json(const std::string& backend, const Report& report) {
    const auto& [fp32, fp64, memory, messages] = report.measurement;
    return object({{"protocol", json(protocol_version)},
                   {"backend", json(backend)},
                   {"device", json(report.device)},
                   {"fp32", json(fp32)},
                   {"fp64", json(fp64)},
                   {"memory", json(memory)},
                   {"doubts", json(messages.warnings)},
                   {"notes", json(messages.notes)},
                   {"error", json(report.error)}});
}

}  // namespace retime::probe_programs
