#include "retime/boinc/cards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "retime/model/error.hpp"
#include "retime/model/text.hpp"

namespace retime::boinc {
namespace {

constexpr int most_cards_of_a_vendor = 256;

struct Record {
    Card card;
    int count = 1;
    int generation = 0;  // capability, OpenCL version or FP64 support: what "best" goes by first
    double memory = 0;
    std::string platform;  // OpenCL's, by its version
    int place_in_platform = -1;
};

// What an NVIDIA card's peak is worked out from.
struct NvidiaDesign {
    int multiprocessors = 0;
    double kilohertz = 0;  // from CUDA
    double megahertz = 0;  // from OpenCL

    bool read(Scanner& scanner) {
        return scanner.read("multiProcessorCount", multiprocessors) ||
               scanner.read("max_compute_units", multiprocessors) ||
               scanner.read("clockRate", kilohertz) ||
               scanner.read("max_clock_frequency", megahertz);
    }
};

// A client gives a design that is newer than itself the cores of the last that it knows: 64 in a
// multiprocessor for 128, or the reverse.
std::optional<Flops> corrected_peak(Flops peak, int capability, const NvidiaDesign& design) {
    constexpr int first_design = 50, last_design = 121;
    if (capability < first_design || capability > last_design) return std::nullopt;
    const int cores = capability == 60 || (capability >= 70 && capability <= 80) ? 64 : 128;
    const double hertz = std::max(1e3 * design.kilohertz, 1e6 * design.megahertz);
    const Flops right{2.0 * cores * design.multiprocessors * hertz};
    const double ratio = cores == 128 ? right / peak : peak / right;
    return std::abs(ratio - 2) < 0.01 ? std::optional{right} : std::nullopt;
}

int opencl_generation(std::string_view version) {  // "OpenCL 2.1 AMD-APP"
    take_until(version, ' ');
    const int major = parse_number<unsigned char>(take_until(version, '.')).value_or(0);
    return 100 * major + parse_number<unsigned char>(take_until(version, ' ')).value_or(0);
}

// The vendors' records share most of their fields, and use none for two things.
Record read_record(Scanner& scanner, Vendor vendor) {
    Record record{.card = {.id = {vendor, -1}}};
    Card& card = record.card;
    const bool is_cuda = scanner.at("coproc_cuda");
    int major = 0, minor = 0, domain = 0, bus = -1, device = 0;
    std::string version;
    NvidiaDesign design;
    scanner.descendants([&] {
        if (scanner.at("coproc_opencl")) {
            scanner.descendants([] {});
            return card.has_opencl = true;
        }
        if (scanner.at("name")) {  // written unescaped
            card.name = trimmed(scanner.read_raw("</name>"));
            return true;
        }
        return scanner.read("count", record.count) || scanner.read("peak_flops", card.peak.value) ||
               scanner.read("device_num", card.id.device_num) || scanner.read("major", major) ||
               scanner.read("minor", minor) || scanner.read("doublePrecision", major) ||
               scanner.read("nv_compute_capability_major", major) ||
               scanner.read("nv_compute_capability_minor", minor) || design.read(scanner) ||
               scanner.read("opencl_platform_version", record.platform) ||
               scanner.read("opencl_device_index", record.place_in_platform) ||
               scanner.read("opencl_device_version", version) ||
               scanner.read(is_cuda ? "available_ram" : "localRAM", record.memory) ||
               scanner.read("global_mem_size", record.memory) ||
               scanner.read("domain_id", domain) || scanner.read("bus_id", bus) ||
               scanner.read("device_id", device) || scanner.read("drvVersion", card.driver) ||
               scanner.read("cudaVersion", card.cuda_version) ||
               scanner.read("CALVersion", card.driver) ||
               scanner.read("opencl_driver_version", card.driver);
    });
    record.generation =
        version.empty() ? 100 * (major & 0xff) + (minor & 0xff) : opencl_generation(version);
    const int capability = 10 * (major & 0xff) + (minor & 0xff);
    if (is_cuda) card.capability = capability;
    if (bus >= 0) card.pci = fmt::format("{:04x}:{:02x}:{:02x}", domain, bus, device);
    if (card.peak < Flops{1e6} || card.peak > Flops{1e30}) card.peak = placeholder_peak;
    if (vendor == Vendor::nvidia)
        card.corrected_peak = corrected_peak(card.peak, capability, design);
    return record;
}

std::optional<Vendor> native_record_at(const Scanner& scanner) {
    if (scanner.at("coproc_cuda")) return Vendor::nvidia;
    if (scanner.at("coproc_ati")) return Vendor::amd;
    return std::nullopt;
}

std::optional<Vendor> opencl_record_at(const Scanner& scanner) {
    if (scanner.at("nvidia_opencl")) return Vendor::nvidia;
    if (scanner.at("ati_opencl")) return Vendor::amd;
    if (scanner.at("intel_gpu_opencl")) return Vendor::intel;
    return std::nullopt;
}

// The client lists one platform after another. A later platform's second RX 580 is taken for the
// first platform's second.
void mark_repeats(std::vector<Record>& records) {
    std::vector<const Card*> distinct;
    std::vector<const Card*> unclaimed;  // of those, the ones that this platform has not shown
    const Record* previous = nullptr;
    for (Record& record : records) {
        const bool starts_platform = previous != nullptr && record.place_in_platform >= 0 &&
                                     (record.platform != previous->platform ||
                                      record.place_in_platform <= previous->place_in_platform);
        previous = &record;
        if (starts_platform) unclaimed = distinct;
        const auto first = std::ranges::find_if(unclaimed, [&](const Card* earlier) {
            return is_same_model(earlier->name, record.card.name);
        });
        if (first == unclaimed.end()) {
            distinct.push_back(&record.card);
        } else {
            record.card.same_as = (*first)->id;
            unclaimed.erase(first);
        }
    }
}

// CUDA or CAL decides which cards there are; OpenCL does so only where they found none.
std::vector<Record> merged(std::vector<Record> native, std::vector<Record> opencl) {
    for (std::size_t i = 0; i < opencl.size(); ++i) {
        Card& card = opencl[i].card;
        card.has_opencl = true;
        if (card.id.device_num < 0) card.id.device_num = static_cast<int>(i);
    }
    mark_repeats(opencl);
    for (std::size_t i = 0; i < native.size(); ++i) {
        Card& card = native[i].card;
        card.id.device_num = static_cast<int>(i);
        for (const Record& twin : opencl) {
            if (twin.card.id != card.id) continue;
            card.has_opencl = true;
            card.driver += " " + twin.card.driver;
        }
    }
    return native.empty() ? std::move(opencl) : std::move(native);
}

// Speed has no say in which cards the client takes to be equivalent. That is the whole trouble.
void choose_cards(std::vector<Record>& records, const ClientConfig& config) {
    const auto rank = [](const Record& record) {
        return std::tuple{record.generation, record.memory, record.card.peak};
    };
    Record* best = nullptr;
    for (Record& record : records) {
        if (config.no_gpus || config.ignored.contains(record.card.id)) {
            record.card.use = CardUse::ignored;
        } else if (best == nullptr || rank(record) > rank(*best)) {
            best = &record;
        }
    }
    if (best != nullptr) best->card.best = true;
    for (Record& record : records) {
        Card& card = record.card;
        if (const auto declared = config.declared.find(card.id.vendor);
            declared != config.declared.end() && !config.no_gpus) {
            card.use =
                declared->second.contains(card.id.device_num) ? CardUse::used : CardUse::ignored;
        } else if (card.use == CardUse::used) {
            const bool equivalent = record.generation == best->generation &&
                                    record.memory >= 0.7 * best->memory &&
                                    record.memory <= 1.4 * best->memory;
            if (!equivalent && !config.use_all_gpus) card.use = CardUse::lesser;
        }
    }
}

}  // namespace

std::vector<Card> parse_cards(std::string_view text, std::string_view origin,
                              const ClientConfig& config) {
    std::map<Vendor, std::vector<Record>> native;
    std::map<Vendor, std::vector<Record>> opencl;
    Scanner scanner{text};
    while (scanner.next() && !scanner.at("coprocs")) {
    }
    if (!scanner.at("coprocs")) scanner.fail(0, "there is no <coprocs>");
    const auto add = [&](std::map<Vendor, std::vector<Record>>& lists,
                         std::optional<Vendor> vendor) {
        if (!vendor) return;
        if (lists[*vendor].size() == most_cards_of_a_vendor) {
            scanner.fail(scanner.token_start(),
                         fmt::format("there are more than {} cards", most_cards_of_a_vendor));
        } else {
            lists[*vendor].push_back(read_record(scanner, *vendor));
        }
    };
    scanner.descendants([&] {
        if (scanner.at("warning")) scanner.read_raw("</warning>");
        add(native, native_record_at(scanner));
        add(opencl, opencl_record_at(scanner));
    });
    if (const auto& problem = scanner.problem()) {
        throw Error(Failure::bad_input,
                    fmt::format("{}, line {}: {}", origin, problem->line, problem->cause),
                    "nothing was changed. BOINC writes this file afresh each time that it starts: "
                    "restart BOINC, then run this again");
    }

    std::vector<Card> cards;
    for (const Vendor vendor : all_vendors) {
        auto records = merged(std::move(native[vendor]), std::move(opencl[vendor]));
        choose_cards(records, config);
        for (Record& record : records) cards.push_back(std::move(record.card));
    }
    std::ranges::stable_sort(cards, {}, &Card::id);
    const auto is_same = [](const Card& a, const Card& b) { return a.id == b.id; };
    cards.erase(std::unique(cards.begin(), cards.end(), is_same), cards.end());
    return cards;
}

std::vector<std::string> parse_detection_warnings(std::string_view text) {
    std::vector<std::string> warnings;
    for (Scanner scanner{text}; scanner.next();) {
        if (scanner.at("warning")) warnings.emplace_back(trimmed(scanner.read_raw("</warning>")));
    }
    return warnings;
}

std::vector<std::string> parse_other_card_names(std::string_view text) {
    std::vector<std::string> names;
    bool is_wanted = false;
    for (Scanner scanner{text}; scanner.next();) {
        if (scanner.at("other_opencl")) is_wanted = true;
        if (!scanner.at("name")) continue;
        const std::string_view name = trimmed(scanner.read_raw("</name>"));
        if (std::exchange(is_wanted, false)) names.emplace_back(name);
    }
    return names;
}

std::vector<std::string> cards_missing_from(const std::vector<Card>& after,
                                            const std::vector<Card>& before) {
    std::vector<std::string> missing;
    for (const Card& card : before) {
        if (card.use != CardUse::used) continue;
        // When a card goes, the next takes its number.
        const auto same = std::ranges::find_if(after, [&](const Card& other) {
            return card.pci.empty() || other.pci.empty() ? other.id == card.id
                                                         : other.pci == card.pci;
        });
        if (same == after.end()) {
            missing.push_back(label_of(card));
        } else if (card.has_opencl && !same->has_opencl) {
            missing.push_back("OpenCL on " + label_of(card));
        } else if (card.capability > 0 && same->capability == 0) {
            missing.push_back("CUDA on " + label_of(card));
        }
    }
    return missing;
}

bool read_card_summary(Scanner& scanner, std::vector<Card>& cards) {
    const auto vendor = scanner.at("coproc_intel_gpu") ? Vendor::intel : native_record_at(scanner);
    if (!vendor) return false;
    Record record = read_record(scanner, *vendor);
    record.card.pci.clear();
    std::erase_if(cards, [&](const Card& card) { return card.id.vendor == vendor; });
    for (int number = 0; number < std::min(record.count, most_cards_of_a_vendor); ++number) {
        record.card.id.device_num = number;
        cards.push_back(record.card);
    }
    return true;
}

}  // namespace retime::boinc
