#include "probe_programs/sampling.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace retime::probe_programs {
namespace {

// A card whose speed, in groups per second, is a function of the time and the launch's number.
class Sampling : public ::testing::Test {
protected:
    using Speed = std::function<double(double seconds, std::size_t launch)>;

    Sampled run(const Speed& speed) {
        const auto launch = [&](std::uint32_t groups) {
            EXPECT_EQ(groups % granule, 0U);
            const double seconds = groups / speed(now, launches.size());
            now += seconds + (launches.empty() ? first_launch_delay : wait_per_launch);
            launches.push_back(seconds);
            return Seconds(seconds * timer_error(launches.size()));
        };
        return sample(launch, granule, {.host_clock = [&] { return Seconds(now); }});
    }

    static Speed steady(double speed) {
        return [=](double, std::size_t) { return speed; };
    }

    double longest_launch() const { return *std::max_element(launches.begin(), launches.end()); }

    std::uint32_t granule = 132;
    double first_launch_delay = 0;
    double wait_per_launch = 20e-6;
    std::function<double(std::size_t launch)> timer_error = [](std::size_t) { return 1.0; };
    double now = 0;
    std::vector<double> launches;
};

TEST_F(Sampling, SteadyCardNeedsTenSamplesAndAQuarterOfASecond) {
    const Sampled result = run(steady(5e6));
    EXPECT_NEAR(result.groups_per_second, 5e6, 1);
    EXPECT_EQ(result.samples, 10U);
    EXPECT_EQ(result.noise, 0);
    EXPECT_EQ(result.timer, Timer::card);
    EXPECT_LT(now, 0.25);
}

TEST_F(Sampling, LaunchesLastTenToTwentyMillisecondsAtAnySpeed) {
    granule = 2;
    for (const double speed : {2e3, 1e5, 3e7}) {
        launches.clear();
        run(steady(speed));
        EXPECT_GT(launches.back(), 0.010) << speed;
        EXPECT_LT(longest_launch(), 0.020) << speed;
    }
}

TEST_F(Sampling, WaitsForTheClockToRise) {
    const Sampled result =
        run([](double seconds, std::size_t) { return 1e6 * std::min(0.1 + 6 * seconds, 1.0); });
    EXPECT_NEAR(result.groups_per_second, 1e6, 1);
    EXPECT_EQ(result.samples, 10U);
    EXPECT_GT(launches.back(), 0.010);
}

TEST_F(Sampling, OutlastsAnIdleClockThatLooksSteady) {
    for (const double wakes : {0.05, 0.09, 0.2}) {
        now = 0;
        const Sampled result =
            run([=](double seconds, std::size_t) { return seconds < wakes ? 2e5 : 1e6; });
        EXPECT_NEAR(result.groups_per_second, 1e6, 1) << wakes;
        EXPECT_GT(launches.back(), 0.010) << wakes;
    }
}

TEST_F(Sampling, InterruptedLaunchesMoveNeitherRateNorNoise) {
    const Sampled result =
        run([](double, std::size_t launch) { return launch % 7 == 6 ? 5e5 : 1e6; });
    EXPECT_NEAR(result.groups_per_second, 1e6, 1);
    EXPECT_EQ(result.noise, 0);
}

TEST_F(Sampling, SomeNoiseCostsSomeSamples) {
    const Sampled result =
        run([](double, std::size_t launch) { return 0.99e6 + 1e4 * double(launch % 3); });
    EXPECT_EQ(result.samples, 14U);
    EXPECT_NEAR(result.noise, 0.0148, 0.0001);
}

TEST_F(Sampling, NoisyCardIsSampledUntilTheDeadline) {
    const Sampled result =
        run([](double, std::size_t launch) { return 0.9e6 + 1e5 * double(launch % 3); });
    EXPECT_NEAR(result.groups_per_second, 1e6, 1);
    EXPECT_NEAR(result.noise, 0.148, 0.001);
    EXPECT_GT(result.samples, 10U);
    EXPECT_NEAR(now, 0.36, 0.011);
}

TEST_F(Sampling, CompilingInTheFirstLaunchCostsNoSamples) {
    first_launch_delay = 3;
    EXPECT_EQ(run(steady(1e6)).samples, 10U);
    EXPECT_GT(launches.back(), 0.010);
}

TEST_F(Sampling, VerySlowCardStillGivesThreeSamples) {
    const Sampled result = run(steady(132));
    EXPECT_EQ(result.groups_per_second, 132);
    EXPECT_EQ(result.samples, 3U);
    EXPECT_EQ(launches.size(), 5U);
}

TEST_F(Sampling, TheHostsClockReplacesATimerThatItRefutes) {
    for (const double error : {1e-7, 1.0 / 80, 0.6, 1.3, 1e3, 0.0, -1.0, std::nan(""), HUGE_VAL}) {
        launches.clear();
        timer_error = [=](std::size_t) { return error; };
        const Sampled result = run(steady(1e6));
        EXPECT_NEAR(result.groups_per_second, 1e6, 3e3) << error;
        EXPECT_EQ(result.timer, Timer::host) << error;
        EXPECT_FALSE(result.clocks_disagree) << error;
        EXPECT_LT(longest_launch(), 0.025) << error;
    }
}

TEST_F(Sampling, AnEndBeforeItsStartNowAndThenDoesNoHarm) {
    timer_error = [](std::size_t launch) { return launch % 3 == 0 ? -1.0 : 1.0; };
    const Sampled result = run(steady(1e6));
    EXPECT_NEAR(result.groups_per_second, 1e6, 1);
    EXPECT_LT(result.noise, 0.003);
    EXPECT_EQ(result.timer, Timer::card);
}

TEST_F(Sampling, ADriverThatIsSlowToLaunchKeepsItsTimer) {
    wait_per_launch = 0.004;
    const Sampled result = run(steady(1e6));
    EXPECT_NEAR(result.groups_per_second, 1e6, 1);
    EXPECT_FALSE(result.clocks_disagree);
}

TEST_F(Sampling, LongWaitsAreNotTakenForAWrongTimer) {
    for (const double wait : {0.008, 0.1}) {
        wait_per_launch = wait;
        const Sampled result = run(steady(1e6));
        EXPECT_NEAR(result.groups_per_second, 1e6, 1) << wait;
        EXPECT_TRUE(result.clocks_disagree) << wait;
    }
}

// Rusticl 22.3 says that every launch took a nanosecond.
TEST_F(Sampling, ATimerThatIgnoresTheWorkIsNotUsedEvenOnASharedCard) {
    wait_per_launch = 0.003;
    timer_error = [&](std::size_t) { return 1e-9 / launches.back(); };
    const Sampled result = run(steady(1e6));
    EXPECT_NEAR(result.groups_per_second, 0.75e6, 0.02e6);
    EXPECT_TRUE(result.clocks_disagree);

    wait_per_launch = 0.1;
    EXPECT_THROW(run(steady(1e6)), std::runtime_error) << "the host would be 750 times too low";
}

}  // namespace
}  // namespace retime::probe_programs
