// How much slower each card is than the others, and so how fast it is beside the server's `flops`.
#pragma once

#include <map>
#include <vector>

#include "expected_speed.hpp"

namespace retime::plan {

class Slowdowns {
public:
    // `speeds` has an entry for every card.
    Slowdowns(const std::vector<Card>& cards, const Speeds& speeds);

    // Gives each of these cards, which are of one vendor, the speeds that the benchmarks suggest.
    void scale_from(Flops server, FlopsBasis basis, ExpectedSpeeds& cards) const;

    // A speed that any ordinary app reaches on this card.
    Flops modest_speed(CardId card) const;

    const Findings& findings() const { return findings_; }

private:
    struct Slowdown {
        double worst = 1;
        double typical = 1;
    };
    struct CardFacts {
        Flops fp32;
        std::map<CardId, Slowdown> against;  // each card of its vendor
        double greatest_slowdown = 1;        // against any card in use
    };
    struct VendorFacts {
        CardId best;
        CardId fastest;
        Flops reported_peak;    // the best card's, which is what servers are told
        double peak_error = 1;  // how many times too high that is
        bool peak_error_is_sure = true;
    };

    void add_vendor(const std::vector<const Card*>& all, const std::vector<const Card*>& used,
                    const Speeds& speeds);
    Slowdown against_best(CardId card, Flops server) const;
    Slowdown against_mean(CardId card, const ExpectedSpeeds& cards) const;

    std::map<CardId, CardFacts> cards_;
    std::map<Vendor, VendorFacts> vendors_;
    Findings findings_;
};

}  // namespace retime::plan
