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

// Science apps reach a few percent of a card's FP32 speed.
constexpr double modest_share_of_peak = 0.03;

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
    const auto marked = std::ranges::find_if(used, &Card::best);
    const Card* const best = marked == used.end() ? fastest : *marked;

    const Speed& speed = speeds.at(best->id);
    VendorFacts& vendor = vendors_[best->id.vendor] = {best->id, fastest->id, best->peak};
    vendor.peak_error_is_sure = !speed.doubtful;
    if (const double error = best->peak / speed.fp32; error > plausible_peak_error) {
        vendor.peak_error = error;
        if (vendor.peak_error_is_sure) {
            findings_.push_back(
                {.code = FindingCode::peak_flops_wrong,
                 .message = fmt::format(
                     "BOINC rates {} at {:.0f} GFLOPS, {:.1f} times its {} speed, so projects may "
                     "give its first tasks too little time",
                     label_of(*best), best->peak.value / giga, error, to_string(speed.source)),
                 .remedy =
                     "run `sudo boinc-retime fix`, which allows for this. A newer BOINC may rate "
                     "the card correctly",
                 .evidence = {fmt::format("{} does {:.0f} GFLOPS", label_of(*best),
                                          speed.fp32.value / giga)},
                 .subject = to_string(best->id)});
        }
    }

    for (const Card* card : all) {
        CardFacts& facts = cards_[card->id] = {fp32(card)};
        for (const Card* other : all) {
            facts.against[other->id] = {worst_ratio(*other, *card, speeds),
                                        typical_ratio(*other, *card, speeds)};
        }
        // Against every card: the one that is fastest in FP32 may not be so in FP64.
        for (const Card* other : used) {
            facts.greatest_slowdown =
                std::max(facts.greatest_slowdown, facts.against[other->id].worst);
        }
    }
}

void Slowdowns::scale_from(Flops server, FlopsBasis basis, ExpectedSpeeds& cards) const {
    if (cards.empty()) return;
    const bool is_of_the_mean = basis == FlopsBasis::host_average || basis == FlopsBasis::no_card;
    // Else the results that the server learnt from may be from before the fastest card was barred.
    const bool is_sure = basis == FlopsBasis::host_average &&
                         cards.contains(vendors_.at(cards.begin()->first.vendor).fastest);
    for (auto& [card, speed] : cards) {
        const Slowdown likely =
            is_of_the_mean ? against_mean(card, cards) : against_best(card, server);
        const double feared =
            is_sure ? likely.worst : std::max(likely.worst, cards_.at(card).greatest_slowdown);
        speed.typical = Flops{server.value / likely.typical};
        speed.worst = Flops{server.value / likely.worst};
        speed.feared = Flops{server.value / feared};
    }
    if (!is_of_the_mean) return;
    // Each typical ratio is a median, so together they need not be quite consistent.
    const double excess = mean_speed(cards) / server;
    for (auto& entry : cards) entry.second.typical.value /= excess;
}

Flops Slowdowns::modest_speed(CardId card) const {
    return cards_.at(card).fp32 * modest_share_of_peak;
}

Slowdowns::Slowdown Slowdowns::against_best(CardId card, Flops server) const {
    const VendorFacts& vendor = vendors_.at(card.vendor);
    Slowdown slowdown = cards_.at(card).against.at(vendor.best);
    const double share = server / vendor.reported_peak;
    const bool is_beyond_the_card = share * vendor.peak_error > 1;
    if (share >= least_derived_share || is_beyond_the_card) {
        slowdown.worst *= vendor.peak_error;
        if (vendor.peak_error_is_sure) slowdown.typical *= vendor.peak_error;
    }
    return slowdown;
}

// With all cards busy, the mean time of a task is that of a card of their mean speed.
Slowdowns::Slowdown Slowdowns::against_mean(CardId card, const ExpectedSpeeds& cards) const {
    Slowdown sum{0, 0};
    double count = 0;
    for (const auto& [other, speed] : cards) {
        if (speed.is_spare) continue;
        const Slowdown& slowdown = cards_.at(card).against.at(other);
        sum.worst += slowdown.worst;
        sum.typical += slowdown.typical;
        ++count;
    }
    return {sum.worst / count, sum.typical / count};
}

}  // namespace retime::plan
