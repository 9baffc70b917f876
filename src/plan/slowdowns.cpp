#include "slowdowns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace retime::plan {
namespace {

// Cards 3.4 times apart in peak speed have run tasks 7 times apart.
constexpr double nominal_margin = 2;

// Old cards, dual-issue designs and a second process can each explain a factor of two.
constexpr double plausible_peak_error = 3;

// A server starts from a few percent of the reported peak. `flops` far below that was learnt from
// run times, and owes nothing to the peak.
constexpr double least_derived_share = 1e-3;

// How many times faster `a` is than `b`, in each respect that is known of both; ascending.
std::vector<double> ratios(const Speed& a, const Speed& b) {
    std::vector<double> all{a.fp32 / b.fp32};
    if (a.fp64 && b.fp64) all.push_back(*a.fp64 / *b.fp64);
    if (a.bytes_per_second && b.bytes_per_second) {
        all.push_back(*a.bytes_per_second / *b.bytes_per_second);
    }
    std::ranges::sort(all);
    return all;
}

double worst_ratio(const Card& a, const Card& b, const Speeds& speeds) {
    const Speed& speed_a = speeds.at(a.id);
    const Speed& speed_b = speeds.at(b.id);
    const double margin = a.name == b.name && a.peak == b.peak ? 1 : nominal_margin;
    double ratio = ratios(speed_a, speed_b).back();
    if (speed_a.source == Source::nominal || speed_b.source == Source::nominal) ratio *= margin;
    // A fast card that was measured while busy would hide the difference.
    if (speed_a.doubtful || speed_b.doubtful)
        ratio = std::max(ratio, nominal_peak(a) / nominal_peak(b) * margin);
    return ratio;
}

double typical_ratio(const Card& a, const Card& b, const Speeds& speeds) {
    if (speeds.at(a.id).doubtful || speeds.at(b.id).doubtful)
        return nominal_peak(a) / nominal_peak(b);
    const auto all = ratios(speeds.at(a.id), speeds.at(b.id));
    return all.size() == 2 ? std::sqrt(all[0] * all[1]) : all[all.size() / 2];
}

}  // namespace

Slowdowns::Slowdowns(const std::vector<Card>& cards, const Speeds& speeds) {
    for (const Vendor vendor : all_vendors) {
        std::vector<const Card*> all, used;
        for (const Card& card : cards) {
            if (card.id.vendor != vendor) continue;
            all.push_back(&card);
            if (card.use == CardUse::used) used.push_back(&card);
        }
        if (!all.empty()) add_vendor(all, used.empty() ? all : used, speeds);
    }
}

void Slowdowns::add_vendor(const std::vector<const Card*>& all,
                           const std::vector<const Card*>& used, const Speeds& speeds) {
    const auto fp32 = [&](const Card* card) { return speeds.at(card->id).fp32; };
    const Card* const fastest = std::ranges::max(used, {}, fp32);
    const Card* reported = fastest;
    for (const Card* card : used) {
        if (card->best && card->peak > reported->peak) reported = card;
    }

    Slowdown shared{.reported_peak = reported->peak,
                    .peak_error_is_sure = !speeds.at(fastest->id).doubtful};
    if (const double error = reported->peak / fp32(fastest); error > plausible_peak_error) {
        shared.peak_error = error;
        if (shared.peak_error_is_sure) {
            findings_.push_back(
                {FindingCode::peak_flops_wrong,
                 Severity::warning,
                 fmt::format(
                     "BOINC rates {} ({}) at {:.0f} GFLOPS, {:.1f} times the {} speed of the "
                     "fastest card",
                     to_string(reported->id), reported->name, reported->peak.value / giga, error,
                     to_string(speeds.at(fastest->id).source)),
                 "fix allows for this; a newer client may rate the card correctly",
                 {fmt::format("{} does {:.0f} GFLOPS", label_of(*fastest),
                              fp32(fastest).value / giga)}});
        }
    }

    for (const Card* card : all) {
        Slowdown slowdown = shared;
        // Against every card: the one that is fastest in FP32 may not be so in FP64.
        for (const Card* other : used) {
            slowdown.worst_slowdown =
                std::max(slowdown.worst_slowdown, worst_ratio(*other, *card, speeds));
            slowdown.typical_slowdown =
                std::max(slowdown.typical_slowdown, typical_ratio(*other, *card, speeds));
        }
        slowdowns_.emplace(card->id, slowdown);
    }
}

double Slowdowns::inherited_error(const Slowdown& slowdown, Flops server_flops) {
    const double share = server_flops / slowdown.reported_peak;
    const bool beyond_the_card = share * slowdown.peak_error > 1;
    return share >= least_derived_share || beyond_the_card ? slowdown.peak_error : 1;
}

Flops Slowdowns::worst(CardId card, Flops server_flops) const {
    const Slowdown& slowdown = slowdowns_.at(card);
    return Flops{server_flops.value /
                 (slowdown.worst_slowdown * inherited_error(slowdown, server_flops))};
}

Flops Slowdowns::typical(CardId card, Flops server_flops) const {
    const Slowdown& slowdown = slowdowns_.at(card);
    const double error = slowdown.peak_error_is_sure ? inherited_error(slowdown, server_flops) : 1;
    return Flops{server_flops.value / (slowdown.typical_slowdown * error)};
}

}  // namespace retime::plan
