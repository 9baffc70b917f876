// Each card's speed: given by the user, else measured now, else cached, else nominal.
#pragma once

#include "retime/os/clock.hpp"
#include "retime/probe/prober.hpp"
#include "retime/store/store.hpp"

namespace retime::probe {

// What a run has found out, by cache_key. A card that could not be measured is nominal, with why.
using FoundSpeeds = std::map<std::string, Speed>;

class GpuSpeeds {
public:
    // `cache` is null on a host without BOINC.
    GpuSpeeds(Prober& prober, store::Store* cache, os::Clock& clock, std::map<CardId, Flops> given,
              FoundSpeeds found = {});

    Speeds of(const std::vector<Card>& cards) const;

    // The cards in use whose speed has been neither given, cached nor tried.
    std::vector<Card> unknown_among(std::vector<Card> cards) const;

    // Why an earlier probe of this card, with this driver, gave no speed to keep.
    std::optional<std::string> earlier_failure(const Card& card) const;

    // Lists the devices, without disturbing them, and chooses those of `wanted` that a probe could
    // measure and whose speed is not given. Says whether there is any.
    bool choose(std::vector<Card> wanted, const std::vector<Card>& cards,
                const ClientEnvironment& environment);

    // The same for a host without BOINC: every GPU that the probes list.
    std::vector<Card> choose_all_listed();

    // Takes the chosen cards' speeds from those measured for another client, where it can. Says
    // whether any card is left.
    bool copy_from(const FoundSpeeds& others);

    // The cards must be idle. Caches each figure that is beyond doubt.
    void measure_chosen();
    void skip_chosen(const std::string& why);

    const FoundSpeeds& found() const { return found_; }
    const DeviceList& device_list() const { return device_list_; }
    const ClientEnvironment& environment() const { return environment_; }

private:
    std::optional<Speed> known_speed(const Card& card) const;
    bool choose_among(std::vector<Card> wanted);
    void keep(const Card& card, const Speed& speed);
    void remember_failure(const Card& card, const std::string& why);

    Prober& prober_;
    store::Store* cache_;
    os::Clock& clock_;
    std::map<CardId, Flops> given_;
    FoundSpeeds found_;

    ClientEnvironment environment_;
    DeviceList device_list_;
    std::vector<Card> cards_;
    std::vector<Card> chosen_;
};

}  // namespace retime::probe
