#include "retime/probe/measure.hpp"

#include <gtest/gtest.h>

#include "hosts.hpp"

namespace retime::testing::measure_gpus_test {
namespace {

using probe::Backend;
using probe::Device;

Device device(Backend backend, int index, std::string name, std::string pci,
              Vendor vendor = Vendor::nvidia, int platform = 0) {
    return {backend, index, std::move(name), vendor, false, platform, std::move(pci)};
}

// A device's speed in GFLOPS is 100 on CUDA or 200 on OpenCL, plus its index.
struct Bench {
    std::vector<Card> cards;
    probe::DeviceList device_list;
    std::vector<int> failing;
    std::vector<std::size_t> batches;

    std::vector<double> run(const Speeds& known = {}) {
        speeds = probe::measure_gpus(
            cards, cards, known, device_list, [&](const std::vector<Device>& devices) {
                batches.push_back(devices.size());
                std::vector<probe::Measurement> results;
                for (const Device& one : devices) {
                    const int figure = (one.backend == Backend::cuda ? 100 : 200) + one.index;
                    results.push_back(std::ranges::count(failing, figure) > 0
                                          ? probe::Measurement{{}, "no image"}
                                          : probe::Measurement{measured(figure, 1, 1), ""});
                }
                return results;
            });
        std::vector<double> figures;
        for (const auto& entry : speeds) figures.push_back(entry.second.fp32.value / giga);
        return figures;
    }

    Speeds speeds;
};

// The probes list the two cards in the opposite order to BOINC's.
Bench two_nvidia_cards() {
    return {{{fast, "N", Flops{giga}, CardUse::used, true, true, "01"},
             {slow, "N", Flops{2 * giga}, CardUse::used, false, true, "02"}},
            {{device(Backend::cuda, 0, "N", "02"), device(Backend::cuda, 1, "N", "01"),
              device(Backend::opencl, 0, "N", "02"), device(Backend::opencl, 1, "N", "01")}}};
}

using Figures = std::vector<double>;

TEST(MeasureGpus, JoinsOnThePciAddressAndMeasuresAllAtOnce) {
    Bench bench = two_nvidia_cards();
    EXPECT_EQ(bench.run(), (Figures{101, 100}));
    EXPECT_EQ(bench.batches, std::vector<std::size_t>{2});
}

TEST(MeasureGpus, MovesAllCardsToOpenClWhenCudaCannotServeOne) {
    Bench bench = two_nvidia_cards();
    bench.failing = {100};
    EXPECT_EQ(bench.run(), (Figures{201, 200}));
}

TEST(MeasureGpus, GoesStraightToOpenClWhenCudaDoesNotSeeACard) {
    Bench bench = two_nvidia_cards();
    bench.device_list.devices.erase(bench.device_list.devices.begin());
    EXPECT_EQ(bench.run(), (Figures{201, 200}));
    EXPECT_EQ(bench.batches.size(), 1U);
}

TEST(MeasureGpus, UsesTheBackEndOfTheCardsAlreadyMeasured) {
    EXPECT_EQ(two_nvidia_cards().run({{{Vendor::nvidia, 2}, Speed{.backend = "opencl"}}}),
              (Figures{201, 200}));
}

TEST(MeasureGpus, MixesBackEndsRatherThanGuess) {
    Bench bench = two_nvidia_cards();
    bench.failing = {100, 201};
    EXPECT_EQ(bench.run(), (Figures{101, 200}));
}

TEST(MeasureGpus, OneBadCardFallsBackAloneAndSaysWhy) {
    Bench bench = two_nvidia_cards();
    bench.failing = {100, 200};
    EXPECT_EQ(bench.run(), (Figures{101, 2}));
    EXPECT_EQ(bench.speeds.at(slow).source, Source::nominal);
    EXPECT_EQ(bench.speeds.at(slow).note, "CUDA: no image; OpenCL: no image");
}

TEST(MeasureGpus, TellsTwoVendorsDeviceZeroApart) {
    Bench bench{{{{Vendor::amd, 0}, "G"}, {{Vendor::intel, 0}, "G"}},
                {{device(Backend::opencl, 0, "G", "", Vendor::intel),
                  device(Backend::opencl, 1, "G", "03", Vendor::amd, 1)}}};
    EXPECT_EQ(bench.run(), (Figures{201, 200}));
}

TEST(MeasureGpus, CountsACardUnderTwoPlatformsOnce) {
    Bench bench{{{{Vendor::amd, 0}, "R"}},
                {{device(Backend::opencl, 0, "R", "03", Vendor::amd),
                  device(Backend::opencl, 1, "R", "03", Vendor::amd, 1)}}};
    EXPECT_EQ(bench.run(), Figures{200});
    EXPECT_FALSE(bench.speeds.begin()->second.doubtful);
    EXPECT_EQ(probe::cards_in(bench.device_list).size(), 1U);
}

TEST(MeasureGpus, MatchesNamesakesByOrder) {
    Bench bench{{{{Vendor::amd, 0}, "R"}, {{Vendor::amd, 1}, "R"}},
                {{device(Backend::opencl, 0, "R", "", Vendor::amd),
                  device(Backend::opencl, 1, "R", "", Vendor::amd)}}};
    EXPECT_EQ(bench.run(), (Figures{200, 201}));

    bench.device_list.devices.push_back(device(Backend::opencl, 2, "R", "", Vendor::amd));
    EXPECT_EQ(bench.run(), (Figures{200, 200})) << "an uncertain match takes the slower figure";
    EXPECT_TRUE(bench.speeds.begin()->second.doubtful);
}

TEST(Fingerprint, ChangesWithTheCardOrTheDriver) {
    const Card card{fast, "N", Flops{giga}, CardUse::used, true, true, "01", "525"};
    for (std::string Card::*part : {&Card::name, &Card::pci, &Card::driver}) {
        Card other = card;
        other.*part += "x";
        EXPECT_NE(probe::cache_key(other), probe::cache_key(card));
    }
}

}  // namespace
}  // namespace retime::testing::measure_gpus_test
