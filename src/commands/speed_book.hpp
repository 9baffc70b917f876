// Each card's speed: given by the user, else measured and cached, else nominal.
#pragma once

#include "retime/probe/programs.hpp"
#include "site.hpp"

namespace retime::commands {

using SpeedsByFingerprint = std::map<std::string, Speed>;

class SpeedBook {
public:
    explicit SpeedBook(Site& site);

    // Also puts the cards into the report.
    Speeds speeds_of(const std::vector<Card>& cards);

    // Finds out, without disturbing the cards, which of these a probe could measure, and says
    // whether there is any.
    bool prepare(const View& view, std::vector<Card> wanted);

    // Measures those cards, and caches each figure that is beyond doubt.
    void measure();

    // Takes what was measured for another client, and says whether any card is left to measure.
    bool adopt(const SpeedsByFingerprint& speeds);

    // Leaves the cards that have not been measured by now at their nominal speeds.
    void give_up(const std::string& why);

    const SpeedsByFingerprint& found() const { return found_; }

    // The cards in use whose speed has been neither given, cached nor tried.
    std::vector<Card> unknown_among(const std::vector<Card>& cards);

    probe::Programs& programs() { return programs_.value(); }
    const probe::DeviceList& device_list() const { return device_list_; }

private:
    std::optional<Speed> known_speed(const Card& card);
    void keep(const Card& card, const Speed& speed);

    Site& site_;
    std::optional<probe::Programs> programs_;
    probe::ClientEnvironment environment_;
    probe::DeviceList device_list_;
    std::vector<Card> cards_;
    std::vector<Card> wanted_;
    SpeedsByFingerprint found_;
};

probe::Programs probe_programs(const Options& options);

report::Device describe(const Card& card, const std::vector<Card>& cards,
                        const probe::DeviceList& device_list);

// Throws if --speed names a card that is not among these.
void require_known_cards(const Options& options, const std::vector<Card>& cards);

}  // namespace retime::commands
