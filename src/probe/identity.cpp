#include "retime/probe/identity.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"

namespace retime::probe {
namespace {

// One card can appear under two OpenCL platforms. This keeps the platform that has the most.
std::vector<Device> on_one_platform(std::vector<Device> devices) {
    if (devices.empty()) return devices;
    const int platform = std::ranges::max(devices, {}, [&](const Device& device) {
                             return std::ranges::count(devices, device.platform, &Device::platform);
                         }).platform;
    std::erase_if(devices, [&](const Device& device) { return device.platform != platform; });
    return devices;
}

// AMD's driver and old ones of NVIDIA's give only the "01:00" of "0002:01:00".
bool is_same_address(std::string_view a, std::string_view b, bool both_have_domain) {
    return both_have_domain ? a == b : a.substr(a.find(':') + 1) == b.substr(b.find(':') + 1);
}

// MIG's slices have their card's address, and names such as "NVIDIA A100 MIG 1g.5gb".
bool are_unlike_slices(std::string_view a, std::string_view b) {
    return a != b && (contains(a, " MIG ") || contains(b, " MIG "));
}

bool have_addresses(const Device& a, const Device& b) {
    return !a.pci.empty() && !b.pci.empty();
}

bool have_one_driver(const Device& a, const Device& b) {
    return a.backend == b.backend && a.platform == b.platform;
}

// Whether `a` could be `b`, as another driver shows it.
bool looks_like(const Device& a, const Device& b) {
    if (have_one_driver(a, b) || !may_share_a_card(a, b)) return false;
    return have_addresses(a, b) ? !are_unlike_slices(a.name, b.name)
                                : is_same_model(a.name, b.name);
}

}  // namespace

bool may_share_a_card(const Device& a, const Device& b) {
    if (a.vendor != b.vendor || a.is_cpu != b.is_cpu) return false;
    if (!have_addresses(a, b)) return !have_one_driver(a, b);
    return is_same_address(a.pci, b.pci, a.pci_has_domain && b.pci_has_domain);
}

bool is_same_card(const Device& a, const Device& b, const DeviceList& device_list) {
    const auto is_only_choice = [&](const Device& choice, const Device& device) {
        return std::ranges::count_if(device_list.devices, [&](const Device& other) {
                   return have_one_driver(other, choice) && looks_like(other, device);
               }) == 1;
    };
    return looks_like(a, b) && is_only_choice(a, b) && is_only_choice(b, a);
}

Match match_card(const Card& card, const std::vector<Card>& cards, const DeviceList& device_list,
                 Backend backend) {
    std::vector<Device> at_address;
    std::vector<Device> namesakes;
    for (const Device& device : device_list.devices) {
        if (device.backend != backend || device.vendor != card.id.vendor || device.is_cpu) continue;
        if (!card.pci.empty() && !device.pci.empty()) {
            if (is_same_address(device.pci, card.pci, device.pci_has_domain) &&
                !are_unlike_slices(device.name, card.name)) {
                at_address.push_back(device);
            }
        } else if (device.name == card.name) {
            namesakes.push_back(device);
        }
    }
    if (!at_address.empty()) {
        at_address = on_one_platform(std::move(at_address));
        // Several at one whole address are slices of one size.
        if (at_address.front().pci_has_domain) at_address.resize(1);
        return {at_address, at_address.size() == 1};
    }

    const auto is_twin = [&](const Card& other) {
        return other.id.vendor == card.id.vendor && other.name == card.name;
    };
    const auto twins = static_cast<std::size_t>(std::ranges::count_if(cards, is_twin));
    const auto place = static_cast<std::size_t>(std::ranges::count_if(
        cards, [&](const Card& other) { return is_twin(other) && other.id < card.id; }));
    if (namesakes.size() != twins) namesakes = on_one_platform(std::move(namesakes));
    // BOINC numbers NVIDIA's cards in CUDA's order, which the environment can change.
    const bool order_tells = twins == 1 || card.id.vendor != Vendor::nvidia;
    if (namesakes.size() == twins && order_tells) return {{namesakes[place]}, true};
    return {namesakes, false};
}

std::vector<Card> cards_in(const DeviceList& device_list) {
    std::vector<Card> cards;
    std::vector<const Device*> distinct;
    std::vector<const Device*> unclaimed;  // of those, the ones that this driver has not shown
    const Device* previous = nullptr;
    std::map<Vendor, int> counts;
    for (const Device& device : device_list.devices) {
        if (device.is_cpu || !device.vendor) continue;
        if (previous != nullptr && !have_one_driver(*previous, device)) unclaimed = distinct;
        previous = &device;
        const auto first = std::ranges::find_if(
            unclaimed, [&](const Device* earlier) { return looks_like(*earlier, device); });
        if (first != unclaimed.end()) {
            unclaimed.erase(first);
            continue;
        }
        distinct.push_back(&device);
        cards.push_back({.id = {*device.vendor, counts[*device.vendor]++},
                         .name = device.name,
                         .pci = device.pci});
    }
    std::ranges::sort(cards, {}, &Card::id);
    return cards;
}

std::string place_of(const Card& card) {
    return card.pci.empty() ? to_string(card.id) : card.pci + '|' + card.name;
}

std::string cache_key(const Card& card) {
    if (card.pci.empty()) return numbered_cache_key(card);
    return fmt::format("{}|{}|{:.0f}", place_of(card), card.driver, card.peak.value);
}

std::string numbered_cache_key(const Card& card) {
    return fmt::format("{}|{}|{}|{}|{:.0f}", to_string(card.id), card.name, card.pci, card.driver,
                       card.peak.value);
}

}  // namespace retime::probe
