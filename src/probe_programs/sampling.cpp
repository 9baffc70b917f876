#include "probe_programs/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <thread>
#include <vector>

namespace retime::probe_programs {
namespace {

constexpr double most_growth = 8;        // a short launch says little about a long one
constexpr double most_groups = 1 << 22;  // keeps the threads of a double launch within 32 bits
constexpr std::ptrdiff_t settling_window = 3;
constexpr double settled_gain = 1.005;
constexpr std::size_t fewest_samples = 3;

// Of the host's wait, the part that the card's events account for when both clocks are right.
constexpr double usual_card_share = 0.75;
constexpr double least_card_share = 0.5;  // with a driver that is slow to launch or to wake us
constexpr double most_card_share = 1.1;

struct Timing {
    Seconds on_card;
    Seconds on_host;

    double card_share() const { return on_card.count() > 0 ? on_card / on_host : 0; }
};

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// From the median absolute deviation, so that one interrupted launch does not prolong sampling.
double noise(std::vector<double> rates) {
    constexpr double deviations_per_sigma = 1.4826;
    const double middle = median(rates);
    for (double& rate : rates) rate = std::abs(rate / middle - 1);
    return deviations_per_sigma * median(rates);
}

double error_of_median(const std::vector<double>& rates) {
    constexpr double median_over_mean = 1.2533;
    return median_over_mean * noise(rates) / std::sqrt(static_cast<double>(rates.size()));
}

double median_card_share(const std::vector<Timing>& timings) {
    std::vector<double> shares(timings.size());
    std::ranges::transform(timings, shares.begin(), &Timing::card_share);
    return median(shares);
}

bool is_between(double value, double least, double most) {
    return value >= least && value <= most;
}

bool has_stopped_rising(const std::vector<double>& rates) {
    if (std::ssize(rates) < 2 * settling_window) return false;
    const auto recent = rates.end() - settling_window;
    return median({recent, rates.end()}) <=
           settled_gain * median({recent - settling_window, recent});
}

class Sampler {
public:
    Sampler(const Launch& launch, std::uint32_t granule, const SamplingPolicy& policy)
        : launch_(launch), granule_(granule), policy_(policy), groups_(granule) {}

    // Launches are sized by the host's clock, so that a faulty card timer cannot make them long,
    // and again after each one, because a card that wakes up gets several times faster.
    void warm_up() {
        launch_(groups_);  // may load or compile the kernel
        std::vector<double> rates;
        while (spent_ < policy_.most_warm_up) {
            const Timing timing = run(groups_);
            rates.push_back(groups_ / timing.on_host.count());
            if (is_short(timing)) rates.clear();
            resize(timing);
            if (spent_ >= policy_.least_warm_up && has_stopped_rising(rates)) break;
        }
    }

    Sampled collect() {
        std::vector<Timing> timings;
        while (!is_enough(timings)) {
            timings.push_back(run(groups_));
            if (is_short(timings.back()) && spent_ < policy_.deadline) {  // the card woke up late
                resize(timings.back());
                timings.clear();
            }
        }
        return judge(timings);
    }

private:
    Timing run(std::uint32_t groups) {
        const Seconds start = policy_.host_clock();
        const Timing timing{launch_(groups), policy_.host_clock() - start};
        spent_ += timing.on_host;
        return timing;
    }

    // Some drivers put an event's end before its start now and then.
    std::vector<double> rates_of(const std::vector<Timing>& timings, Timer timer) const {
        std::vector<double> rates;
        rates.reserve(timings.size());
        for (const Timing& timing : timings) {
            const bool by_card = timer == Timer::card && timing.card_share() > 0;
            rates.push_back(groups_ / (by_card ? timing.on_card : timing.on_host).count());
        }
        return rates;
    }

    Sampled summary(const std::vector<Timing>& timings, Timer timer,
                    bool clocks_disagree = false) const {
        const std::vector<double> rates = rates_of(timings, timer);
        return {median(rates), noise(rates), static_cast<unsigned>(rates.size()), timer,
                clocks_disagree};
    }

    // Where the clocks differ, the card's may be wrong, or the host's may include a wait for
    // another process. A clock that times the work alone shows twice the time for twice the work.
    Sampled judge(const std::vector<Timing>& timings) {
        const double share = median_card_share(timings);
        if (is_between(share, usual_card_share, most_card_share))
            return summary(timings, Timer::card);

        std::vector<Timing> doubled(fewest_samples);
        for (Timing& timing : doubled) timing = run(2 * groups_);
        const auto growth = [&](Timer timer) {
            return median(rates_of(timings, timer)) / median(rates_of(doubled, timer));
        };
        if (is_between(growth(Timer::host), 1.8, 2.2)) return summary(timings, Timer::host);
        if (is_between(share, least_card_share, most_card_share))
            return summary(timings, Timer::card);

        constexpr double partly_the_work = 1.3;
        if (share > 0 && share < 1 && growth(Timer::card) > partly_the_work)
            return summary(timings, Timer::card, true);
        if (growth(Timer::host) > partly_the_work) return summary(timings, Timer::host, true);
        throw std::runtime_error(
            "the driver's timer is wrong, and launches wait too long for the host's clock to "
            "serve");
    }

    bool is_short(const Timing& timing) const { return timing.on_host < policy_.launch / 2; }

    void resize(const Timing& timing) {
        const double growth = std::min(policy_.launch / timing.on_host, most_growth);
        const double wanted = std::min(groups_ * growth, most_groups);
        groups_ = granule_ * std::max(1U, static_cast<std::uint32_t>(wanted / granule_));
    }

    bool is_enough(const std::vector<Timing>& timings) const {
        if (spent_ >= policy_.deadline) return timings.size() >= fewest_samples;
        if (timings.size() < policy_.wanted_samples) return false;
        const bool agree =
            is_between(median_card_share(timings), least_card_share, most_card_share);
        return error_of_median(rates_of(timings, agree ? Timer::card : Timer::host)) <=
               policy_.wanted_error;
    }

    const Launch& launch_;
    const std::uint32_t granule_;
    const SamplingPolicy& policy_;
    std::uint32_t groups_;
    Seconds spent_{};
};

}  // namespace

Seconds steady_now() {
    return std::chrono::steady_clock::now().time_since_epoch();
}

void sleep_for(Seconds time) {
    std::this_thread::sleep_for(time);
}

Sampled sample(const Launch& launch, std::uint32_t granule, const SamplingPolicy& policy) {
    Sampler sampler(launch, granule, policy);
    sampler.warm_up();
    return sampler.collect();
}

}  // namespace retime::probe_programs
