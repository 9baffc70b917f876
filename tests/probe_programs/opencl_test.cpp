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
    SteadyCard(Card& card, Seconds& now) : card_(card), now_(now) {}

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
    Seconds& now_;
};

class SteadyBackend final : public Backend {
public:
    explicit SteadyBackend(Seconds& now) : now_(now) {}

    std::string name() const override { return real_->name(); }
    std::vector<Device> devices() override { return real_->devices(); }
    std::unique_ptr<Card> open(unsigned index) override {
        card_ = real_->open(index);
        return std::make_unique<SteadyCard>(*card_, now_);
    }

private:
    std::unique_ptr<Backend> real_ = make_backend();
    std::unique_ptr<Card> card_;
    Seconds& now_;
};

// Does a little less than it is asked to, as a compiler that removed work would.
class LazyCard final : public SteadyCard {
public:
    LazyCard(Card& card, Seconds& now, Precision victim) : SteadyCard(card, now), victim_(victim) {}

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

    SamplingPolicy steady_policy() const {
        SamplingPolicy policy = brief_policy();
        policy.host_clock = [this] { return now; };
        return policy;
    }

    Seconds now{};
    cl_platform_id platform = nullptr;
    cl_device_id cpu = nullptr;
};

TEST_F(Opencl, MeasuresTheCpuWithEveryResultRight) {
    SteadyBackend backend(now);
    Json device;
    Json listing = ask(backend, {"--list"});
    for (const Json& listed : listing["devices"]) {
        if (listed["kind"] == "cpu") device = listed;
    }
    ASSERT_EQ(device["vendor"], "other");

    Json reply = ask(backend, {"--device", device["index"].dump()}, steady_policy());
    EXPECT_EQ(reply["device"]["name"], device["name"]);
    for (const char* figure : {"fp32", "fp64", "memory"}) {
        ASSERT_TRUE(reply[figure].is_object()) << reply;
        EXPECT_GT(reply[figure]["rate"], 0);
    }
    EXPECT_EQ(reply["doubts"], none());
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
    const NvmlCard no_nvml({});

    LazyCard lazy_fp32(*card, now, Precision::fp32);
    EXPECT_THROW(measure(lazy_fp32, no_nvml, steady_policy()), std::runtime_error);

    LazyCard lazy_fp64(*card, now, Precision::fp64);
    const Measurement result = measure(lazy_fp64, no_nvml, steady_policy());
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
