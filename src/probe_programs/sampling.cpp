#include "probe_programs/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace retime::probe_programs {
namespace {

constexpr double most_growth = 8;        // a short launch says little about a long one
constexpr double most_groups = 1 << 23;  // keeps the number of threads within 32 bits
constexpr std::ptrdiff_t settling_window = 3;
constexpr double settled_gain = 1.005;
constexpr std::size_t fewest_samples = 3;

struct Timing {
    Seconds on_card;
    Seconds on_host;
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
            const Timing timing = run();
            rates.push_back(groups_ / timing.on_host.count());
            if (is_short(timing)) rates.clear();
            resize(timing);
            if (spent_ >= policy_.least_warm_up && has_stopped_rising(rates)) break;
        }
    }

    Sampled collect() {
        std::vector<double> rates;
        std::vector<double> shares;
        while (!is_enough(rates)) {
            const Timing timing = run();
            if (timing.on_card <= Seconds::zero()) {
                throw std::runtime_error("the driver's timer does not work");
            }
            if (is_short(timing) && spent_ < policy_.deadline) {  // the card woke up late
                rates.clear();
                shares.clear();
                resize(timing);
                continue;
            }
            rates.push_back(groups_ / timing.on_card.count());
            shares.push_back(timing.on_card / timing.on_host);
        }
        return {median(rates), noise(rates), static_cast<unsigned>(rates.size()), median(shares)};
    }

private:
    Timing run() {
        const Seconds start = policy_.host_clock();
        const Timing timing{launch_(groups_), policy_.host_clock() - start};
        spent_ += timing.on_host;
        return timing;
    }

    bool is_short(const Timing& timing) const { return timing.on_host < policy_.launch / 2; }

    void resize(const Timing& timing) {
        const double growth = std::min(policy_.launch / timing.on_host, most_growth);
        const double wanted = std::min(groups_ * growth, most_groups);
        groups_ = granule_ * std::max(1U, static_cast<std::uint32_t>(wanted / granule_));
    }

    bool is_enough(const std::vector<double>& rates) const {
        if (spent_ >= policy_.deadline) return rates.size() >= fewest_samples;
        return rates.size() >= policy_.wanted_samples &&
               error_of_median(rates) <= policy_.wanted_error;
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

Sampled sample(const Launch& launch, std::uint32_t granule, const SamplingPolicy& policy) {
    Sampler sampler(launch, granule, policy);
    sampler.warm_up();
    return sampler.collect();
}

}  // namespace retime::probe_programs
