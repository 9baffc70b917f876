#include <algorithm>
#include <cmath>

#include "probe_programs/nvidia.hpp"
#include "replies.hpp"
#include "scripted_backend.hpp"

namespace retime::probe_programs::testing {
namespace {

class Program : public ::testing::Test {
protected:
    Program() { nvml = {}; }

    Json measure() {
        return ask(backend, {"--device", "0"},
                   {.host_clock = [&] { return card.now; },
                    .sleep = [&](Seconds time) { card.now += time; }});
    }

    Json listed_device() { return ask(backend, {"--list"})["devices"][0]; }

    // Only the first launch goes wrong, long before the samples that count.
    void spoil(const std::string& victim) {
        card.on_launch = [victim, done = false](const std::string& kernel,
                                                std::uint32_t& sum) mutable {
            if (kernel == victim && !std::exchange(done, true)) ++sum;
        };
    }

    NvmlState& nvml = nvml_state();
    Script card;
    ScriptedBackend backend{card};
};

TEST_F(Program, ReportsThreeFiguresInUnderASecondOfCardTime) {
    Json reply = measure();
    EXPECT_EQ(reply["fp32"], Json::parse(R"({"rate":14e12,"noise":0,"samples":10,"peak":15e12})"));
    EXPECT_EQ(reply["fp64"]["rate"], 7e12);
    EXPECT_EQ(reply["memory"]["rate"], 800e9);
    EXPECT_EQ(reply["doubts"], none());
    EXPECT_EQ(reply["notes"], none());
    EXPECT_LT(card.now.count(), 1);
}

TEST_F(Program, ListingAddsNvmlIdentityAndOpensNothing) {
    Json device = listed_device();
    EXPECT_EQ(device["smi_index"], 3);
    EXPECT_EQ(device["uuid"], "GPU-from-nvml");
    EXPECT_EQ(device["driver"], "535.104.05");
    EXPECT_FALSE(card.opened);
    EXPECT_EQ(measure()["device"], device);
}

TEST_F(Program, CardThatNvmlLacksHasNoSmiIndex) {
    card.device.pci = "0000:01:00";
    EXPECT_EQ(listed_device()["smi_index"], nullptr);
}

TEST_F(Program, AnyBytesInANameGiveValidJson) {
    card.device.name = "a\"b\\c\n\xae";
    EXPECT_EQ(listed_device()["name"], "a\"b\\c\n\u00ae");
}

TEST_F(Program, BadArgumentsExit64) {
    const std::vector<std::vector<std::string>> cases{{},
                                                      {"--device"},
                                                      {"--device", ""},
                                                      {"--device", "-1"},
                                                      {"--device", "0x"},
                                                      {"--list", "0"}};
    for (const auto& arguments : cases) {
        const Reply reply = answer(backend, arguments);
        EXPECT_EQ(reply.exit_code, 64);
        EXPECT_TRUE(Json::parse(reply.json)["error"].is_string());
    }
}

TEST_F(Program, UnknownDeviceIsAnError) {
    EXPECT_EQ(ask(backend, {"--device", "1"})["error"], "there is no device 1");
}

TEST_F(Program, WrongFp32IsAnError) {
    spoil("fp32");
    Json reply = measure();
    EXPECT_EQ(reply["error"], "the FP32 kernel gave a wrong result");
    EXPECT_EQ(reply["fp32"], nullptr);
}

TEST_F(Program, WrongFp64CostsOnlyItsFigure) {
    spoil("fp64");
    Json reply = measure();
    EXPECT_EQ(reply["doubts"], just("the FP64 kernel gave a wrong result"));
    EXPECT_EQ(reply["fp64"], nullptr);
    EXPECT_EQ(reply["memory"]["rate"], 800e9);
}

TEST_F(Program, WrongReadCostsOnlyItsFigure) {
    spoil("memory");
    Json reply = measure();
    EXPECT_EQ(reply["doubts"], just("the memory kernel gave a wrong result"));
    EXPECT_EQ(reply["memory"], nullptr);
}

TEST_F(Program, NoFp64IsOnlyANote) {
    card.limits.fp64_lanes = 0;
    Json reply = measure();
    EXPECT_EQ(reply["fp64"], nullptr);
    EXPECT_EQ(reply["notes"], just("no FP64"));
    EXPECT_EQ(reply["doubts"], none());
}

TEST_F(Program, BufferShrinksUntilItFits) {
    card.room_in_tiles = 1500;
    EXPECT_EQ(measure()["memory"]["rate"], 800e9);
    EXPECT_EQ(card.buffer_tiles, 1024U);
}

TEST_F(Program, CacheIsNeverMeasuredInPlaceOfMemory) {
    card.limits.cache_bytes = 72 << 20;
    card.limits.spare_bytes = 200 << 20;
    Json reply = measure();
    EXPECT_EQ(reply["memory"], nullptr);
    EXPECT_EQ(reply["notes"], just("too little free memory to measure its bandwidth"));
}

// scripts/gpu-check wants 90% of the peak.
TEST_F(Program, MemorysPeakFollowsAGeForcesClockInP2) {
    nvml.memory_megahertz = 3005;
    card.memory_rate = 720e9;
    Json reply = measure();
    EXPECT_NEAR(reply["memory"]["peak"], 771.4e9, 0.1e9);
    EXPECT_EQ(reply["notes"],
              just("while the card computes, its memory runs at 86% of the rated clock"));

    for (const unsigned idle_or_full : {405U, 3505U}) {
        nvml.memory_megahertz = idle_or_full;
        EXPECT_EQ(measure()["memory"]["peak"], 900e9);
    }
}

TEST_F(Program, CardThatALaterKernelLosesKeepsItsFp32) {
    card.on_launch = [lost = false](const std::string& kernel, std::uint32_t&) mutable {
        lost = lost || kernel == "memory";
        if (lost) throw std::runtime_error("the card is gone");
    };
    Json reply = measure();
    EXPECT_EQ(reply["fp32"]["rate"], 14e12);
    EXPECT_EQ(reply["doubts"], just("the card is gone"));
}

using Warnings = Program;

TEST_F(Warnings, BusyComputeProcess) {
    nvml.compute_processes = 1;
    nvml.busy_percent = [] { return 30U; };
    EXPECT_EQ(measure()["doubts"], just("another process is using the card"));
}

TEST_F(Warnings, ComputeProcessOfUnknownLoad) {
    nvml.compute_processes = 1;
    nvml.busy_percent = nullptr;
    EXPECT_EQ(measure()["doubts"], just("another process is using the card"));
}

TEST_F(Warnings, Game) {
    nvml.busy_percent = [] { return 97U; };
    EXPECT_EQ(measure()["doubts"], just("another process is using the card"));
}

TEST_F(Warnings, ProcessThatStartsMeanwhile) {
    card.on_launch = [&](const std::string&, std::uint32_t&) { nvml.compute_processes = 2; };
    EXPECT_EQ(measure()["doubts"], just("another process began to use the card"));
}

TEST_F(Warnings, SteadyCompetitorThatNvmlCannotSee) {
    card.fp32_rate = 7.5e12;
    EXPECT_EQ(measure()["doubts"], just("FP32 reached only 50% of what the card's clock allows"));
}

TEST_F(Warnings, LaunchesThatWaitTheirTurn) {
    card.wait_per_launch = 0.008;
    EXPECT_EQ(measure()["doubts"], just("the card's timer disagrees with the host's: the card is "
                                        "shared, or the driver is at fault"));
}

TEST_F(Warnings, NoisySamples) {
    card.on_launch = [&, launch = 0](const std::string&, std::uint32_t&) mutable {
        card.memory_rate = 720e9 + 80e9 * (launch++ % 3);
    };
    EXPECT_EQ(measure()["doubts"], just("the memory samples vary by 15%"));
}

TEST_F(Warnings, HardwareThrottling) {
    for (const auto& [reasons, cause] : {std::pair{0x48U, "it is too hot"},
                                         {0x88U, "the power supply told it to slow down"},
                                         {0x0cU, "it is too hot or short of power"}}) {
        nvml = {.throttle_reasons = reasons};
        EXPECT_EQ(measure()["doubts"], just(std::string("the card is throttled: ") + cause));
    }
}

TEST_F(Warnings, DeepThermalCut) {
    nvml = {.throttle_reasons = throttle::software_thermal, .clock_megahertz = 900};
    EXPECT_EQ(measure()["doubts"], just("the card is throttled: it is too hot"));
}

TEST_F(Warnings, CardThatNeverLeavesItsIdleClock) {
    nvml.clock_megahertz = 135;
    card.fp32_rate = 1.3e12;
    EXPECT_EQ(measure()["doubts"], just("the card stayed at its idle clock"));
}

TEST_F(Warnings, CardThatKeepsGettingFaster) {
    card.limits.peaks = {};
    card.share_of_speed = [](double seconds) {
        return seconds < 0.4 ? 0.1 : seconds < 1.15 ? 0.3 : 1;
    };
    EXPECT_EQ(measure()["doubts"], just("the card was still getting faster"));
}

using NoWarning = Program;

TEST_F(NoWarning, Desktop) {
    nvml.busy_percent = [] { return 30U; };
    EXPECT_EQ(measure()["doubts"], none());
}

TEST_F(NoWarning, IdleComputeContext) {
    nvml.compute_processes = 2;
    Json reply = measure();
    EXPECT_EQ(reply["doubts"], none());
    EXPECT_EQ(reply["notes"], just("another process has the card open, but was idle"));
}

// NVML gives the load of its last whole period, and the tasks may stop anywhere in one.
TEST_F(NoWarning, LoadOfTasksThatWereJustPaused) {
    for (const double period : {1.0 / 6, 1.0}) {
        for (int tenths = 0; tenths < 10; ++tenths) {
            const double stopped = period * (10 + tenths) / 10;
            card.now = Seconds(stopped);
            nvml = {.compute_processes = 1, .busy_percent = [&] {
                        const double start = (std::floor(card.now.count() / period) - 1) * period;
                        return unsigned(100 * std::clamp((stopped - start) / period, 0.0, 1.0));
                    }};
            EXPECT_EQ(measure()["doubts"], none()) << period << ' ' << tenths;
        }
    }
}

TEST_F(NoWarning, ProcessesOnOtherMigSlices) {
    nvml = {.compute_processes = 3, .busy_percent = nullptr, .mig_mode = 1};
    Json reply = measure();
    EXPECT_EQ(reply["doubts"], none());
    EXPECT_EQ(reply["notes"], just("could not tell whether other processes use the card"));

    nvml.mig_mode = 0;
    EXPECT_EQ(measure()["doubts"], just("another process is using the card"));
}

TEST_F(NoWarning, WrongTimerThatTheHostsClockReplaces) {
    card.timer_error = 1e-5;
    Json reply = measure();
    EXPECT_EQ(reply["fp32"]["rate"], 14e12);
    EXPECT_EQ(reply["memory"]["rate"], 800e9);
    EXPECT_EQ(reply["doubts"], none());
    EXPECT_EQ(reply["notes"], just("the driver's timer is wrong, so the host's clock was used"));
}

TEST_F(NoWarning, CardThatLeavesItsIdleClockLate) {
    card.limits.peaks = {};  // as for AMD and Intel
    for (const double wakes : {0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6}) {
        card.now = {};
        card.share_of_speed = [=](double seconds) { return seconds < wakes ? 0.08 : 1; };
        Json reply = measure();
        EXPECT_EQ(reply["fp32"]["rate"], 14e12) << wakes;
        EXPECT_EQ(reply["fp64"]["rate"], 7e12) << wakes;
        EXPECT_EQ(reply["memory"]["rate"], 800e9) << wakes;
        EXPECT_EQ(reply["doubts"], none()) << wakes;
    }
}

TEST_F(NoWarning, ClockThatTheOwnerHasSetLow) {
    nvml = {.throttle_reasons = throttle::owners_setting, .clock_megahertz = 135};
    card.fp32_rate = 1.3e12;
    EXPECT_EQ(measure()["doubts"], none());
}

TEST_F(NoWarning, PowerLimitThatHalvesTheClock) {
    nvml = {.throttle_reasons = throttle::power_cap, .clock_megahertz = 750};
    card.fp32_rate = 7.4e12;
    Json reply = measure();
    EXPECT_EQ(reply["doubts"], none());
    EXPECT_EQ(reply["notes"], just("the card reached its power limit"));
}

TEST_F(NoWarning, BoostTrimmedAtTheTemperatureTarget) {
    nvml = {.throttle_reasons = throttle::software_thermal, .clock_megahertz = 1420};
    EXPECT_EQ(measure()["doubts"], none());
}

TEST_F(NoWarning, SilentNvmlMeansUnknown) {
    const NvmlState old_card{.compute_processes = std::nullopt,
                             .busy_percent = nullptr,
                             .throttle_reasons = std::nullopt};
    for (const NvmlState& state : {old_card, NvmlState{.driver_loaded = false}}) {
        nvml = state;
        Json reply = measure();
        EXPECT_EQ(reply["doubts"], none());
        EXPECT_EQ(reply["notes"],
                  Json::array({"could not tell whether the card is throttled",
                               "could not tell whether other processes use the card"}));
    }
}

}  // namespace
}  // namespace retime::probe_programs::testing
