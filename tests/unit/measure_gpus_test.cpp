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
    std::optional<Speed> reading;  // in place of those speeds

    std::vector<double> run(const Speeds& known = {}) {
        speeds = probe::measure_gpus(
            cards, cards, known, device_list, [&](const std::vector<Device>& devices) {
                batches.push_back(devices.size());
                std::vector<probe::Measurement> results;
                for (const Device& one : devices) {
                    const int figure = (one.backend == Backend::cuda ? 100 : 200) + one.index;
                    results.push_back(
                        std::ranges::count(failing, figure) > 0
                            ? probe::Measurement{{}, "no image"}
                            : probe::Measurement{reading.value_or(measured(figure, 1, 1)), ""});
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
    Bench bench{
        {{{Vendor::amd, 0}, "R", Flops{200 * giga}}, {{Vendor::amd, 1}, "R", Flops{200 * giga}}},
        {{device(Backend::opencl, 0, "R", "", Vendor::amd),
          device(Backend::opencl, 1, "R", "", Vendor::amd)}}};
    EXPECT_EQ(bench.run(), (Figures{200, 201}));

    bench.device_list.devices.push_back(device(Backend::opencl, 2, "R", "", Vendor::amd));
    EXPECT_EQ(bench.run(), (Figures{200, 200})) << "an uncertain match takes the slower figure";
    EXPECT_TRUE(bench.speeds.begin()->second.doubtful);
}

constexpr const char* amds_name = "Radeon RX 580 Series";
constexpr const char* mesas_name = "AMD Radeon RX 580 Series (polaris10, LLVM 15.0.6, DRM 3.49)";

// BOINC gives the card a number for each platform. Mesa's gives no address.
Bench one_card_under_two_platforms(const char* second_name) {
    return {{{{Vendor::amd, 0}, amds_name}, {{Vendor::amd, 1}, second_name}},
            {{device(Backend::opencl, 0, amds_name, "0000:03:00", Vendor::amd),
              device(Backend::opencl, 1, second_name, "", Vendor::amd, 1)}}};
}

TEST(MeasureGpus, ACardWithTwoNumbersIsMeasuredOnce) {
    for (const char* second_name : {amds_name, mesas_name}) {
        Bench bench = one_card_under_two_platforms(second_name);
        EXPECT_EQ(bench.run(), (Figures{200, 200})) << second_name;
        EXPECT_EQ(bench.batches, std::vector<std::size_t>{1});
        EXPECT_EQ(probe::cards_in(bench.device_list).size(), 1U);
    }
}

TEST(MeasureGpus, ACardThatRocmShowsUnderFivePlatformsIsMeasuredOnce) {
    Bench bench;
    for (int number = 0; number < 5; ++number) {
        bench.cards.push_back({{Vendor::amd, number}, amds_name});
        bench.device_list.devices.push_back(
            device(Backend::opencl, number, amds_name, "0000:03:00", Vendor::amd, number));
    }
    EXPECT_EQ(bench.run(), Figures(5, 200));
    EXPECT_EQ(bench.batches, std::vector<std::size_t>{1});
}

TEST(MeasureGpus, AnotherModelUnderAnotherPlatformIsAnotherCard) {
    Bench bench = one_card_under_two_platforms("AMD Radeon RX 570 Series (polaris10)");
    EXPECT_EQ(bench.run(), (Figures{200, 201}));
    EXPECT_EQ(probe::cards_in(bench.device_list).size(), 2U);
}

TEST(MeasureGpus, TheSecondPlatformIsTriedWhenTheFirstFails) {
    Bench bench = one_card_under_two_platforms(mesas_name);
    bench.failing = {200};
    EXPECT_EQ(bench.run(), (Figures{0, 201}));
    EXPECT_EQ(bench.batches, (std::vector<std::size_t>{1, 1}));
}

// Linux calls both an APU and a card that it does not know "AMD Radeon Graphics".
TEST(MeasureGpus, NamesakesUnderTwoPlatformsAreNotPairedByGuess) {
    Bench bench;
    for (int i = 0; i < 4; ++i) {
        bench.cards.push_back({{Vendor::amd, i}, "G"});
        bench.device_list.devices.push_back(
            device(Backend::opencl, i, "G", "", Vendor::amd, i / 2));
    }
    EXPECT_EQ(bench.run(), (Figures{200, 201, 202, 203}));
    EXPECT_EQ(probe::cards_in(bench.device_list).size(), 2U);
}

TEST(MeasureGpus, AnAddressWithoutItsDomainStillMatches) {
    Bench bench{{{.id = fast, .name = "K80", .peak = Flops{200 * giga}, .pci = "0002:00:05"}},
                {{device(Backend::opencl, 0, "K80", "0000:00:06"),
                  device(Backend::opencl, 1, "K80", "0000:00:05")}}};
    bench.run();
    EXPECT_EQ(bench.speeds.at(fast).source, Source::nominal) << "domain 0 is another card";

    for (Device& listed : bench.device_list.devices) listed.pci_has_domain = false;
    EXPECT_EQ(bench.run(), Figures{201});
    EXPECT_FALSE(bench.speeds.at(fast).doubtful);

    bench.device_list.devices[0].pci = "0000:00:05";
    EXPECT_EQ(bench.run(), Figures{200});
    EXPECT_TRUE(bench.speeds.at(fast).doubtful) << "two cards differ only in their domain";
}

TEST(MeasureGpus, AMigSliceIsNeverMeasuredForOneOfAnotherSize) {
    Bench bench{{{.id = fast, .name = "NVIDIA A100 MIG 1g.5gb", .pci = "0000:07:00"}},
                {{device(Backend::cuda, 0, "NVIDIA A100 MIG 3g.20gb", "0000:07:00")}}};
    bench.run();
    EXPECT_EQ(bench.speeds.at(fast).source, Source::nominal);

    for (const int index : {1, 2}) {
        bench.device_list.devices.push_back(
            device(Backend::cuda, index, "NVIDIA A100 MIG 1g.5gb", "0000:07:00"));
    }
    EXPECT_EQ(bench.run(), Figures{101});
    EXPECT_FALSE(bench.speeds.at(fast).doubtful);
    EXPECT_EQ(probe::cards_in(bench.device_list).size(), 3U);
}

Speed speed_from(Speed reading, bool is_doubtful, double rated_gflops = 1000) {
    reading.doubtful = is_doubtful;
    Bench bench = two_nvidia_cards();
    bench.cards[0].peak = Flops{rated_gflops * giga};
    bench.reading = reading;
    bench.run();
    return bench.speeds.at(fast);
}

TEST(MeasureGpus, ADoubtfulFigureFarFromTheRatingIsNotUsed) {
    for (const double gflops : {1e-3, 9.0, 1.1e5, 9e5}) {
        const Speed speed = speed_from(given(gflops), true);
        EXPECT_EQ(speed.source, Source::nominal) << gflops;
        EXPECT_EQ(speed.fp32, Flops{1000 * giga});
        EXPECT_EQ(speed_from(given(gflops), false).fp32, Flops{gflops * giga}) << "a sure one is";
    }
    for (const double gflops : {11.0, 80.0, 9e4}) {
        EXPECT_EQ(speed_from(given(gflops), true).fp32, Flops{gflops * giga});
    }
}

// Clients have rated an RX 5700 at 44 million GFLOPS.
TEST(MeasureGpus, AnImpossibleRatingDoesNotRefuteADoubtfulFigure) {
    EXPECT_EQ(speed_from(given(4000), true, 4.4e7).fp32, Flops{4000 * giga});
    EXPECT_EQ(speed_from(given(0.01), true, 4.4e7).source, Source::nominal);
}

TEST(MeasureGpus, ADoubtfulFp64OrBandwidthThatNoCardHasIsDropped) {
    for (const double odd : {1e-3, 1e5}) {
        const Speed speed = speed_from(measured(900, odd, odd), true);
        EXPECT_FALSE(speed.fp64 || speed.bytes_per_second) << odd;
    }
    const Speed speed = speed_from(measured(900, 14, 12), true);
    EXPECT_TRUE(speed.fp64 && speed.bytes_per_second);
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
