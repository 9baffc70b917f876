// As much of libcuda.so as the BOINC client needs to see the cards listed in RIG_CUDA_CARDS.
// It runs no kernels, and its version is too old for any cudart to try.

#include <cstddef>
#include <cstdio>

#include "card_list.h"

namespace {

struct Card {
    int major = 0;
    int minor = 0;
    int multiprocessors = 0;
    int clock_mhz = 0;
    std::size_t memory_mib = 0;
    int pci_domain = 0;
    int pci_bus = 0;
    int pci_device = 0;
    std::string name;
};

std::istream& operator>>(std::istream& in, Card& card) {
    return in >> card.major >> card.minor >> card.multiprocessors >> card.clock_mhz >>
           card.memory_mib >> card.pci_domain >> card.pci_bus >> card.pci_device;
}

const std::vector<Card>& cards() {
    static const auto list = rig::read_cards<Card>("RIG_CUDA_CARDS",
                                                   "2 1 7 1350 1024 0 1 0 GeForce GTX 460;"
                                                   "2 1 2 1400 1024 0 2 0 GeForce GT 430");
    return list;
}

enum Status : int { success = 0, no_device = 100, invalid_device = 101, not_supported = 801 };

enum class Attribute : int {
    max_threads_per_block = 1,
    warp_size = 10,
    clock_khz = 13,
    multiprocessors = 16,
    pci_bus = 33,
    pci_device = 34,
    pci_domain = 50,
};

int value_of(Attribute attribute, const Card& card) {
    switch (attribute) {
        case Attribute::max_threads_per_block: return 1024;
        case Attribute::warp_size: return 32;
        case Attribute::clock_khz: return card.clock_mhz * 1000;
        case Attribute::multiprocessors: return card.multiprocessors;
        case Attribute::pci_bus: return card.pci_bus;
        case Attribute::pci_device: return card.pci_device;
        case Attribute::pci_domain: return card.pci_domain;
    }
    return 0;
}

template <typename Query>
Status with_card(int device, Query query) {
    if (device < 0 || device >= std::ssize(cards())) return invalid_device;
    query(cards()[device]);
    return success;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) {
    return cards().empty() ? no_device : success;
}

int cuDriverGetVersion(int* version) {
    *version = 9010;  // The last driver for the default cards.
    return success;
}

int cuDeviceGetCount(int* count) {
    *count = static_cast<int>(cards().size());
    return success;
}

int cuDeviceGet(int* device, int ordinal) {
    return with_card(ordinal, [&](const Card&) { *device = ordinal; });
}

int cuDeviceGetName(char* name, int size, int device) {
    return with_card(device,
                     [&](const Card& card) { std::snprintf(name, size, "%s", card.name.c_str()); });
}

int cuDeviceComputeCapability(int* major, int* minor, int device) {
    return with_card(device, [&](const Card& card) {
        *major = card.major;
        *minor = card.minor;
    });
}

int cuDeviceTotalMem(std::size_t* bytes, int device) {
    return with_card(device, [&](const Card& card) { *bytes = card.memory_mib << 20U; });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    return with_card(device, [&](const Card& card) {
        *value = value_of(static_cast<Attribute>(attribute), card);
    });
}

// The client insists that these two exist, but never calls them.
int cuMemAlloc(void* /*address*/, std::size_t /*bytes*/) {
    return not_supported;
}

int cuMemFree(unsigned /*address*/) {
    return not_supported;
}

}  // extern "C"
