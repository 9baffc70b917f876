// A GPU as BOINC sees it, and how fast we believe it to be.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retime/model/units.hpp"

namespace retime {

enum class Vendor { nvidia, amd, intel };
inline constexpr std::array all_vendors{Vendor::nvidia, Vendor::amd, Vendor::intel};

// BOINC numbers each vendor's cards from 0.
struct CardId {
    Vendor vendor = Vendor::nvidia;
    int device_num = 0;
    auto operator<=>(const CardId&) const = default;
};

// The physical card. Two clients that see different cards can give it different CardIds.
struct GpuId {
    std::string uuid;  // each is empty where it is not known
    std::string pci;
    auto operator<=>(const GpuId&) const = default;
};

enum class CardUse {
    used,
    lesser,   // not equivalent to the best card, and use_all_gpus is off
    ignored,  // by ignore_*_dev or no_gpus
};

struct Card {
    CardId id;
    std::string name;
    Flops peak;
    CardUse use = CardUse::used;
    bool best = false;  // the one card that the client describes to servers
    bool has_opencl = false;
    std::string pci;  // "0000:01:00"; BOINC records it for NVIDIA only
    std::string driver;
    int capability = 0;    // 61 for 6.1; 0 unless the client found the card through CUDA
    int cuda_version = 0;  // the newest that its driver serves: 12020 for 12.2
    std::optional<Flops> corrected_peak;  // where the client is too old to know its design
    std::optional<CardId> same_as;        // BOINC numbers a card again for each OpenCL platform

    GpuId gpu_id() const { return {.pci = pci}; }
};

enum class Source { measured, given, nominal };

struct Speed {
    Source source = Source::nominal;
    Flops fp32;
    std::optional<Flops> fp64;
    std::optional<double> bytes_per_second;
    std::optional<double> noise;  // of fp32, relative
    std::optional<double> share_of_peak;
    std::string backend;
    bool doubtful = false;  // measured, but while busy, throttled or not surely identified
    std::string note;       // why it is nominal or doubtful
    std::vector<std::string> probe_notes;  // what else the probe said; none casts doubt
};

using Speeds = std::map<CardId, Speed>;

// The card's speed on paper. `peak` is what servers are told.
inline Flops nominal_peak(const Card& card) {
    return card.corrected_peak.value_or(card.peak);
}

Speed nominal_speed(const Card& card, std::string why);

std::string_view to_string(Vendor vendor);
std::string_view to_string(Source source);
std::string_view to_string(CardUse use);
std::string to_string(CardId id);

// "nvidia:1 (GeForce GT 430)".
std::string label_of(const Card& card);

// Whether two drivers' names are for one product, as "Radeon RX 580 Series" and
// "AMD Radeon RX 580 Series (polaris10, LLVM 15.0.6)" are.
bool is_same_model(std::string_view a, std::string_view b);

// Whether `card` is a second number for a card that the client uses.
bool repeats_a_used_card(const Card& card, const std::vector<Card>& cards);

std::optional<Vendor> parse_vendor(std::string_view name);
std::optional<CardId> parse_card_id(std::string_view text);

}  // namespace retime
