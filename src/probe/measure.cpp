#include "retime/probe/measure.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace retime::probe {
namespace {

bool can_serve(Backend backend, const Card& card) {
    return backend == Backend::opencl || card.id.vendor == Vendor::nvidia;
}

Backend other_than(Backend backend) {
    return backend == Backend::cuda ? Backend::opencl : Backend::cuda;
}

std::string absence(Backend backend, const DeviceList& device_list) {
    const auto failure = device_list.failures.find(backend);
    return failure == device_list.failures.end() ? "it does not list this card" : failure->second;
}

template <class Reason>
std::string reasons(const Card& card, Reason reason_for) {
    std::vector<std::string> parts;
    for (const Backend backend : all_backends) {
        if (can_serve(backend, card)) {
            parts.push_back(fmt::format("{}: {}", backend == Backend::cuda ? "CUDA" : "OpenCL",
                                        reason_for(backend)));
        }
    }
    return fmt::format("{}", fmt::join(parts, "; "));
}

// A doubtful figure still raises limits, and they are never lowered again, so it must be one that
// a busy, hot or idling card could give.
Speed within_reason(Speed speed, const Card& card) {
    if (!speed.doubtful) return speed;
    constexpr double furthest_from_rating = 100;
    constexpr Flops best_true_rating{2e14};
    const Flops rating = nominal_peak(card);
    // Without BOINC a card has no rating, and some drivers give an absurd rating.
    const bool is_rated = rating > Flops{0} && rating <= best_true_rating;
    const Flops least = is_rated ? rating * (1 / furthest_from_rating) : Flops{giga};
    const Flops most = is_rated ? rating * furthest_from_rating : best_true_rating;
    if (speed.fp32 < least || speed.fp32 > most) {
        return nominal_speed(card, fmt::format("the probe's {:.3g} GFLOPS cannot be right: {}",
                                               speed.fp32.value / giga, speed.note));
    }
    // On real cards, FP64 and bytes a second are between 1/100 of FP32 and its equal.
    const auto is_odd = [&](double rate) {
        return rate < speed.fp32.value / 300 || rate > speed.fp32.value * 3;
    };
    if (speed.fp64 && is_odd(speed.fp64->value)) speed.fp64.reset();
    if (speed.bytes_per_second && is_odd(*speed.bytes_per_second)) speed.bytes_per_second.reset();
    return speed;
}

class Measuring {
public:
    Measuring(const std::vector<Card>& wanted, const std::vector<Card>& cards,
              const DeviceList& device_list, const Measure& measure)
        : wanted_(wanted), cards_(cards), device_list_(device_list), measure_(measure) {}

    Speeds run(const Speeds& known) {
        std::map<Vendor, Backend> choice;
        for (const Card& card : wanted_) {
            choice.try_emplace(card.id.vendor, first_choice(card.id.vendor, known));
        }
        attempt(choice);

        std::map<Vendor, Backend> second;
        for (const auto& [vendor, backend] : choice) {
            if (failures(vendor, backend) > 0) second[vendor] = other_than(backend);
        }
        attempt(second);
        for (const auto& [vendor, backend] : second) {
            if (failures(vendor, backend) < failures(vendor, choice[vendor])) {
                choice[vendor] = backend;
            }
        }

        Speeds speeds;
        for (const Card& card : wanted_) speeds[card.id] = speed_of(card, choice[card.id.vendor]);
        return speeds;
    }

private:
    Match match(const Card& card, Backend backend) const {
        return match_card(card, cards_, device_list_, backend);
    }

    Backend first_choice(Vendor vendor, const Speeds& known) const {
        const bool peers_used_opencl = std::ranges::any_of(known, [&](const auto& entry) {
            return entry.first.vendor == vendor &&
                   entry.second.backend == to_string(Backend::opencl);
        });
        const bool cuda_sees_all = std::ranges::none_of(wanted_, [&](const Card& card) {
            return card.id.vendor == vendor && match(card, Backend::cuda).candidates.empty();
        });
        return cuda_sees_all && !peers_used_opencl ? Backend::cuda : Backend::opencl;
    }

    void attempt(const std::map<Vendor, Backend>& backends) {
        std::vector<Device> devices;
        for (const Card& card : wanted_) {
            const auto backend = backends.find(card.id.vendor);
            if (backend == backends.end()) continue;
            for (const Device& device : match(card, backend->second).candidates) {
                if (results_.try_emplace({device.backend, device.index}).second) {
                    devices.push_back(device);
                }
            }
        }
        measure_each_card_once(std::move(devices));
    }

    // A card's second platform is tried only if its first fails.
    void measure_each_card_once(std::vector<Device> waiting) {
        while (!waiting.empty()) {
            std::vector<Device> round;
            std::vector<std::pair<Device, Device>> repeats;  // each with its entry in the round
            for (const Device& device : std::exchange(waiting, {})) {
                const auto first = std::ranges::find_if(round, [&](const Device& other) {
                    return is_same_card(other, device, device_list_);
                });
                if (first == round.end()) {
                    round.push_back(device);
                } else {
                    repeats.emplace_back(device, *first);
                }
            }
            measure_together(round);
            for (const auto& [repeat, first] : repeats) {
                const Measurement& found = results_.at({first.backend, first.index});
                results_.at({repeat.backend, repeat.index}) = found;
                if (!found.speed) waiting.push_back(repeat);
            }
        }
    }

    void measure_together(const std::vector<Device>& devices) {
        const auto measurements = measure_(devices);
        for (std::size_t i = 0; i < devices.size(); ++i) {
            results_[{devices[i].backend, devices[i].index}] = measurements[i];
        }
    }

    // Of several devices that might be this card, the slowest.
    Measurement result(const Card& card, Backend backend) const {
        const Match found = match(card, backend);
        Measurement slowest{{}, absence(backend, device_list_)};
        for (const Device& device : found.candidates) {
            const auto measured = results_.find({backend, device.index});
            if (measured == results_.end()) return {};
            const auto& speed = measured->second.speed;
            if (!speed) return measured->second;
            if (!slowest.speed || speed->fp32 < slowest.speed->fp32) slowest = measured->second;
        }
        if (slowest.speed && !found.sure) {
            std::string& note = slowest.speed->note;
            note += note.empty() ? "" : "; ";
            note +=
                "the driver lists several devices that could be this card, so the slowest one's "
                "speed is used";
            slowest.speed->doubtful = true;
        }
        return slowest;
    }

    std::ptrdiff_t failures(Vendor vendor, Backend backend) const {
        return std::ranges::count_if(wanted_, [&](const Card& card) {
            return card.id.vendor == vendor && !result(card, backend).speed;
        });
    }

    Speed speed_of(const Card& card, Backend preferred) const {
        for (const Backend backend : {preferred, other_than(preferred)}) {
            if (const auto speed = result(card, backend).speed) return within_reason(*speed, card);
        }
        return nominal_speed(
            card, reasons(card, [&](Backend backend) { return result(card, backend).failure; }));
    }

    const std::vector<Card>& wanted_;
    const std::vector<Card>& cards_;
    const DeviceList& device_list_;
    const Measure& measure_;
    std::map<std::pair<Backend, int>, Measurement> results_;
};

}  // namespace

std::optional<std::string> obstacle_to_measuring(const Card& card, const std::vector<Card>& cards,
                                                 const DeviceList& device_list) {
    for (const Backend backend : all_backends) {
        if (!match_card(card, cards, device_list, backend).candidates.empty()) return std::nullopt;
    }
    return reasons(card, [&](Backend backend) { return absence(backend, device_list); });
}

Speeds measure_gpus(const std::vector<Card>& wanted, const std::vector<Card>& cards,
                    const Speeds& known, const DeviceList& device_list, const Measure& measure) {
    return Measuring{wanted, cards, device_list, measure}.run(known);
}

}  // namespace retime::probe
