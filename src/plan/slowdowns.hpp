// How each card's speed relates to the `flops` that a server sends for its vendor.
#pragma once

#include <map>
#include <vector>

#include "retime/model/card.hpp"
#include "retime/model/finding.hpp"

namespace retime::plan {

class Slowdowns {
public:
    // `speeds` has an entry for every card.
    Slowdowns(const std::vector<Card>& cards, const Speeds& speeds);

    // The speed to fear on this card. Limits come from it.
    Flops worst(CardId card, Flops server_flops) const;

    // The speed to expect on this card. Estimates come from it.
    Flops typical(CardId card, Flops server_flops) const;

    const Findings& findings() const { return findings_; }

private:
    struct Slowdown {
        double worst_slowdown = 1;
        double typical_slowdown = 1;
        Flops reported_peak;    // what servers are told about this vendor's cards
        double peak_error = 1;  // how many times too high that is
        bool peak_error_is_sure = true;
    };

    void add_vendor(const std::vector<const Card*>& all, const std::vector<const Card*>& used,
                    const Speeds& speeds);
    static double inherited_error(const Slowdown& slowdown, Flops server_flops);

    std::map<CardId, Slowdown> slowdowns_;
    Findings findings_;
};

}  // namespace retime::plan
