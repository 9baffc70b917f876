#include "retime/probe/identity.hpp"

#include <fmt/core.h>

#include <algorithm>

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

}  // namespace

Match match_card(const Card& card, const std::vector<Card>& cards, const DeviceList& device_list,
                 Backend backend) {
    std::vector<Device> at_address;
    std::vector<Device> namesakes;
    for (const Device& device : device_list.devices) {
        if (device.backend != backend || device.vendor != card.id.vendor || device.is_cpu) continue;
        if (!card.pci.empty() && !device.pci.empty()) {
            if (device.pci == card.pci) at_address.push_back(device);
        } else if (device.name == card.name) {
            namesakes.push_back(device);
        }
    }
    if (!at_address.empty()) {
        at_address = on_one_platform(std::move(at_address));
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
    std::vector<const Device*> seen;
    std::map<Vendor, int> counts;
    for (const Device& device : device_list.devices) {
        const bool repeats = std::ranges::any_of(seen, [&](const Device* earlier) {
            if (!device.pci.empty() && !earlier->pci.empty()) return device.pci == earlier->pci;
            return device.name == earlier->name &&
                   (device.backend != earlier->backend || device.platform != earlier->platform);
        });
        if (device.is_cpu || !device.vendor || repeats) continue;
        seen.push_back(&device);
        cards.push_back({.id = {*device.vendor, counts[*device.vendor]++},
                         .name = device.name,
                         .pci = device.pci});
    }
    std::ranges::sort(cards, {}, &Card::id);
    return cards;
}

std::string cache_key(const Card& card) {
    return fmt::format("{}|{}|{}|{}|{:.0f}", to_string(card.id), card.name, card.pci, card.driver,
                       card.peak.value);
}

}  // namespace retime::probe
