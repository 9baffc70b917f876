// Runs the OpenCL kernels on a real driver: PoCL, or any other for the CPU.
#include <numeric>

#include "probe_programs/opencl/card.hpp"
#include "probe_programs/workload.hpp"
#include "replies.hpp"

// PoCL does not free its compiler.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
    return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\n";
}

namespace retime::probe_programs::testing {
namespace {

// A real card on a clock that counts its work, since the probe rightly refuses a busy machine's
// times.
class SteadyCard : public Card {
public:
    explicit SteadyCard(Card& card) : card_(card) {}

    Measurement measured() {
        SamplingPolicy policy = brief_policy();
        policy.host_clock = [&] { return now_; };
        return measure(*this, NvmlCard({}), policy);
    }

    DeviceLimits limits() const override { return card_.limits(); }
    Seconds run_fma(Precision precision, std::uint32_t groups, std::uint32_t rounds) override {
        card_.run_fma(precision, groups, rounds);
        return count(groups);
    }
    bool fill_buffer(std::uint32_t tiles) override { return card_.fill_buffer(tiles); }
    Seconds run_read(std::uint32_t first_tile, std::uint32_t groups) override {
        card_.run_read(first_tile, groups);
        return count(groups);
    }
    void clear_sums() override { card_.clear_sums(); }
    std::vector<std::uint32_t> sums() override { return card_.sums(); }

private:
    Seconds count(std::uint32_t groups) {
        const Seconds time{1e-4 * groups};
        now_ += time;
        return time;
    }

    Card& card_;
    Seconds now_{};
};

// Does a little less than it is asked to, as a compiler that removed work would.
class LazyCard final : public SteadyCard {
public:
    LazyCard(Card& card, Precision victim) : SteadyCard(card), victim_(victim) {}

    DeviceLimits limits() const override {
        DeviceLimits limits = SteadyCard::limits();
        limits.cache_bytes = 0;
        limits.spare_bytes = 32 << 20;
        return limits;
    }
    Seconds run_fma(Precision precision, std::uint32_t groups, std::uint32_t rounds) override {
        return SteadyCard::run_fma(precision, groups, precision == victim_ ? rounds - 1 : rounds);
    }
    Seconds run_read(std::uint32_t, std::uint32_t groups) override {
        return SteadyCard::run_read(0, groups);
    }

private:
    Precision victim_;
};

class Opencl : public ::testing::Test {
protected:
    void SetUp() override {
        std::vector<cl_platform_id> platforms(16);
        cl_uint count = 0;
        clGetPlatformIDs(16, platforms.data(), &count);
        platforms.resize(count);
        for (cl_platform_id candidate : platforms) {
            platform = candidate;
            if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &cpu, nullptr) == CL_SUCCESS) {
                return;
            }
        }
        FAIL() << "there is no OpenCL driver for the CPU; install pocl-opencl-icd";
    }

    static std::uint32_t take_checksum(Card& card) {
        const std::vector<std::uint32_t> sums = card.sums();
        card.clear_sums();
        return std::accumulate(sums.begin(), sums.end(), 0U);
    }

    cl_platform_id platform = nullptr;
    cl_device_id cpu = nullptr;
};

TEST_F(Opencl, MeasuresTheCpuWithEveryResultRight) {
    const auto backend = make_backend();
    Json device;
    Json listing = ask(*backend, {"--list"});
    for (const Json& listed : listing["devices"]) {
        if (listed["kind"] == "cpu") device = listed;
    }
    ASSERT_EQ(device["vendor"], "other");

    const auto card = backend->open(device["index"].get<unsigned>());
    const Measurement result = SteadyCard(*card).measured();
    EXPECT_TRUE(result.fp32 && result.fp64 && result.memory);
    EXPECT_EQ(result.messages.warnings, std::vector<std::string>{});
}

TEST_F(Opencl, TheDriversTimerGivesATimeWithinTheHostsWait) {
    const auto card = open_opencl_card(platform, cpu, choose_layout(cpu));
    const Seconds start = steady_now();
    const Seconds on_card = card->run_fma(Precision::fp32, 64, 512);
    EXPECT_GT(on_card.count(), 0);
    EXPECT_LT(on_card, steady_now() - start);
}

TEST_F(Opencl, SkippedWorkIsCaught) {
    const auto card = open_opencl_card(platform, cpu, choose_layout(cpu));

    EXPECT_THROW(LazyCard(*card, Precision::fp32).measured(), std::runtime_error);

    const Measurement result = LazyCard(*card, Precision::fp64).measured();
    EXPECT_TRUE(result.fp32);
    EXPECT_FALSE(result.fp64);
    EXPECT_FALSE(result.memory);
    const auto& warnings = result.messages.warnings;
    EXPECT_EQ(std::count(warnings.begin(), warnings.end(), "the FP64 kernel gave a wrong result"),
              1);
    EXPECT_EQ(warnings.back(), "the memory kernel gave a wrong result");
}

TEST_F(Opencl, KernelsAreRightInAGpusLayout) {
    const auto card = open_opencl_card(
        platform, cpu, {.group_size = 256, .fp32_width = 1, .fp64_width = 2, .read_width = 4});
    card->clear_sums();
    card->run_fma(Precision::fp32, 66, 1);
    EXPECT_EQ(take_checksum(*card), 66 * fma_checksum(256, 1));
    card->run_fma(Precision::fp64, 3, 4);
    EXPECT_EQ(take_checksum(*card), 3 * fma_checksum(512, 4));

    ASSERT_TRUE(card->fill_buffer(7));
    card->run_read(0, 5);
    card->run_read(5, 20);
    EXPECT_EQ(take_checksum(*card), read_checksum(25, 7));
}

TEST_F(Opencl, BufferThatIsTooLargeIsNoError) {
    const auto card = open_opencl_card(platform, cpu, choose_layout(cpu));
    const auto most = device_value<cl_ulong>(cpu, CL_DEVICE_MAX_MEM_ALLOC_SIZE).value_or(0);
    EXPECT_FALSE(card->fill_buffer(static_cast<std::uint32_t>(most / tile_bytes + 1)));
}

// No compiler knows a vector of five.
TEST_F(Opencl, CompilerThatFailsOnDoublesCostsOnlyFp64) {
    const auto card = open_opencl_card(platform, cpu, {.fp64_width = 5});
    card->clear_sums();
    card->run_fma(Precision::fp32, 1, 1);
    EXPECT_EQ(take_checksum(*card), fma_checksum(1, 1));
    EXPECT_THROW(card->run_fma(Precision::fp64, 1, 1), std::runtime_error);
}

}  // namespace
}  // namespace retime::probe_programs::testing
