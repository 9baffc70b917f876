#include <cstring>
#include <numeric>

#include "replies.hpp"
#include "stand_in_cudart.hpp"
#include "stand_in_nvml.hpp"

namespace retime::probe_programs::testing {
namespace {

// Card 0 does not answer; card 1 is measured.
class Cuda : public ::testing::Test {
protected:
    Cuda() {
        cudaDeviceProp card{};
        std::strcpy(card.name, "Stand-in");
        std::iota(std::begin(card.uuid.bytes), std::end(card.uuid.bytes), '\xf0');
        card.pciDomainID = 1;
        card.pciBusID = 0xaf;
        card.pciDeviceID = 2;
        card.totalGlobalMem = std::size_t{16} << 30;
        cudart = {.cards = {{}, card}};
        nvml_state() = {.pci = "0001:af:02.0"};
    }

    Json measure() {
        SamplingPolicy policy = brief_policy();
        policy.launch = Seconds(0.012);  // so that the reads wrap round the buffer
        policy.host_clock = [&] { return Seconds(cudart.seconds); };
        return ask(*backend, {"--device", "1"}, policy);
    }

    Json listing_error() { return ask(*backend, {"--list"})["error"]; }

    void set_capability(int major, int minor) {
        cudart.attributes[cudaDevAttrComputeCapabilityMajor] = major;
        cudart.attributes[cudaDevAttrComputeCapabilityMinor] = minor;
    }

    const std::string built_with = "built with CUDA " + std::to_string(CUDART_VERSION / 1000) +
                                   '.' + std::to_string(CUDART_VERSION % 1000 / 10);
    CudartState& cudart = cudart_state();
    const std::unique_ptr<Backend> backend = make_backend();
};

TEST_F(Cuda, ListsCardsByOrdinalWithoutAContext) {
    EXPECT_EQ(ask(*backend, {"--list"}), Json::parse(R"({
        "protocol": 1, "backend": "cuda", "error": null, "devices": [{
            "index": 1, "name": "Stand-in", "board_name": null, "vendor": "nvidia", "kind": "gpu",
            "platform": "CUDA", "platform_index": 0, "driver": "535.104.05", "pci": "0001:af:02",
            "pci_has_domain": true,
            "uuid": "GPU-f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff", "smi_index": 3,
            "memory_bytes": 17179869184}]})"));
    EXPECT_EQ(cudart.opened, -1);
}

TEST_F(Cuda, RatesMatchTheWorkThatTheKernelsDo) {
    Json reply = measure();
    EXPECT_EQ(reply["fp32"]["rate"], cudart.fp32_per_second);
    EXPECT_EQ(reply["fp64"]["rate"], cudart.fp64_per_second);
    EXPECT_EQ(reply["memory"]["rate"], cudart.bytes_per_second);
    EXPECT_EQ(reply["memory"]["peak"], nullptr);
    EXPECT_EQ(reply["doubts"], none());
    EXPECT_EQ(cudart.live_objects, 0);
}

TEST_F(Cuda, OneMissingBlockIsAWrongResult) {
    cudart.blocks_dropped = 1;
    cudart.attributes[cudaDevAttrMultiProcessorCount] = 2;
    EXPECT_EQ(measure()["error"], "the FP32 kernel gave a wrong result");
}

TEST_F(Cuda, PeaksOfAnH100Sxm) {
    cudart.attributes = {{cudaDevAttrMultiProcessorCount, 132},
                         {cudaDevAttrClockRate, 1'980'000},
                         {cudaDevAttrMemoryClockRate, 2'619'000},
                         {cudaDevAttrGlobalMemoryBusWidth, 5120}};
    set_capability(9, 0);
    const Peaks peaks = backend->open(1)->limits().peaks;
    EXPECT_NEAR(peaks.fp32.value_or(0), 66.9e12, 0.05e12);
    EXPECT_NEAR(peaks.fp64.value_or(0), 33.5e12, 0.05e12);
    EXPECT_NEAR(peaks.memory.value_or(0), 3.35e12, 0.005e12);
    EXPECT_EQ(peaks.memory_clock_hertz, 2619e6);

    set_capability(42, 0);
    EXPECT_FALSE(backend->open(1)->limits().peaks.fp32);
}

TEST_F(Cuda, FailedAllocationCostsOnlyTheBandwidth) {
    cudart.largest_block = 1 << 20;
    Json reply = measure();
    EXPECT_EQ(reply["fp32"]["rate"], cudart.fp32_per_second);
    EXPECT_EQ(reply["notes"], just("too little free memory to measure its bandwidth"));
}

TEST_F(Cuda, TellsNoDriverFromAnOldOne) {
    cudart.init_status = cudaErrorInsufficientDriver;
    cudart.driver_version = 9010;
    EXPECT_EQ(listing_error(),
              "the NVIDIA driver is too old: it serves CUDA 9.1, and this probe was " + built_with);
    cudart.driver_version = 0;
    EXPECT_EQ(listing_error(), "no NVIDIA driver is installed");
}

TEST_F(Cuda, NamesTheCapabilityThatHasNoCode) {
    cudart.launch_status = cudaErrorNoKernelImageForDevice;
    set_capability(6, 1);
    EXPECT_EQ(measure()["error"], "this probe, " + built_with +
                                      ", has no code that the driver (CUDA 12.2) can run on a card "
                                      "of compute capability 6.1");
    EXPECT_EQ(cudart.live_objects, 0);
}

TEST_F(Cuda, OtherFailuresNameTheStep) {
    cudart.open_status = cudaErrorECCUncorrectable;
    Json reply = measure();
    EXPECT_EQ(reply["error"], "cannot open the card: the driver's own words (CUDA error 214)");
    EXPECT_EQ(reply["device"]["name"], "Stand-in");
}

}  // namespace
}  // namespace retime::probe_programs::testing
