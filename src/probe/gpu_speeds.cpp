#include "retime/probe/gpu_speeds.hpp"

#include <algorithm>
#include <utility>

#include "retime/model/error.hpp"
#include "retime/probe/measure.hpp"

namespace retime::probe {

GpuSpeeds::GpuSpeeds(Prober& prober, store::Store* cache, os::Clock& clock,
                     std::map<CardId, Flops> given, FoundSpeeds found)
    : prober_(prober),
      cache_(cache),
      clock_(clock),
      given_(std::move(given)),
      found_(std::move(found)) {}

std::optional<Speed> GpuSpeeds::known_speed(const Card& card) const {
    if (const auto given = given_.find(card.id); given != given_.end()) {
        return Speed{Source::given, given->second};
    }
    const auto entry = found_.find(cache_key(card));
    auto fresh = entry == found_.end() ? std::nullopt : std::optional{entry->second};
    if (cache_ == nullptr || (fresh && fresh->source == Source::measured)) return fresh;

    auto cached = cache_->cached_speed(cache_key(card));
    if (!cached) cached = cache_->cached_speed(numbered_cache_key(card));
    if (cached && fresh) cached->note = "from an earlier run, as this one failed: " + fresh->note;
    return cached ? cached : fresh;
}

Speeds GpuSpeeds::of(const std::vector<Card>& cards) const {
    Speeds speeds;
    for (const Card& card : cards) {
        std::optional<Speed> speed = known_speed(card);
        if (!speed) {
            const auto failure = earlier_failure(card);
            speed = nominal_speed(
                card, failure ? "could not be measured: " + *failure
                              : "not measured yet; `sudo boinc-retime probe` does that");
        }
        speeds[card.id] = std::move(*speed);
    }
    return speeds;
}

std::optional<std::string> GpuSpeeds::earlier_failure(const Card& card) const {
    return cache_ == nullptr ? std::nullopt : cache_->failed_probe(cache_key(card));
}

// It only keeps us from asking for a probe again, so it must never stand in the way of a rescue.
void GpuSpeeds::remember_failure(const Card& card, const std::string& why) {
    if (cache_ == nullptr) return;
    failure_of([&] { cache_->record_failed_probe(place_of(card), cache_key(card), why); });
}

std::vector<Card> GpuSpeeds::unknown_among(std::vector<Card> cards) const {
    std::erase_if(cards,
                  [&](const Card& card) { return card.use != CardUse::used || known_speed(card); });
    return cards;
}

bool GpuSpeeds::choose(std::vector<Card> wanted, const std::vector<Card>& cards,
                       const ClientEnvironment& environment) {
    environment_ = environment;
    device_list_ = prober_.list(environment_);
    cards_ = cards;
    return choose_among(std::move(wanted));
}

std::vector<Card> GpuSpeeds::choose_all_listed() {
    device_list_ = prober_.list({});
    cards_ = cards_in(device_list_);
    choose_among(cards_);
    return cards_;
}

bool GpuSpeeds::choose_among(std::vector<Card> wanted) {
    chosen_ = std::move(wanted);
    std::erase_if(chosen_, [&](const Card& card) {
        if (given_.contains(card.id)) return true;
        const auto obstacle = obstacle_to_measuring(card, cards_, device_list_);
        if (!obstacle) return false;
        found_.try_emplace(cache_key(card), nominal_speed(card, *obstacle));
        remember_failure(card, *obstacle);
        return true;
    });
    return !chosen_.empty();
}

bool GpuSpeeds::copy_from(const FoundSpeeds& others) {
    std::erase_if(chosen_, [&](const Card& card) {
        // What failed there may work here, as another user.
        const auto other = others.find(cache_key(card));
        if (other == others.end() || other->second.source != Source::measured) return false;
        keep(card, other->second);
        return true;
    });
    return !chosen_.empty();
}

void GpuSpeeds::measure_chosen() {
    Speeds others = of(cards_);
    for (const Card& card : chosen_) others.erase(card.id);
    const Speeds speeds =
        measure_gpus(chosen_, cards_, others, device_list_,
                     [&](const auto& devices) { return prober_.measure(devices, environment_); });
    for (const Card& card : std::exchange(chosen_, {})) {
        const Speed& speed = speeds.at(card.id);
        keep(card, speed);
        if (speed.source != Source::measured || speed.doubtful) remember_failure(card, speed.note);
    }
}

void GpuSpeeds::skip_chosen(const std::string& why) {
    for (const Card& card : std::exchange(chosen_, {})) keep(card, nominal_speed(card, why));
}

void GpuSpeeds::keep(const Card& card, const Speed& speed) {
    found_[cache_key(card)] = speed;
    if (cache_ != nullptr && speed.source == Source::measured && !speed.doubtful) {
        cache_->cache_speed(place_of(card), cache_key(card), speed, clock_.now());
    }
}

}  // namespace retime::probe
