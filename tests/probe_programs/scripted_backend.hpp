// A back end with one imaginary card, on a simulated clock.
#pragma once

#include <functional>
#include <stdexcept>

#include "probe_programs/backend.hpp"
#include "probe_programs/workload.hpp"
#include "stand_in_nvml.hpp"

namespace retime::probe_programs::testing {

struct Script {
    Device device{.name = "Tesla V100", .vendor = "nvidia", .kind = "gpu", .pci = "0000:65:00"};
    DeviceLimits limits{.compute_units = 80,
                        .fp32_lanes = 256,
                        .fp64_lanes = 256,
                        .cache_bytes = 6 << 20,
                        .spare_bytes = std::uint64_t{8} << 30,
                        .peaks = {15e12, 7.5e12, 900e9, 1500e6, 3506e6}};
    double fp32_rate = 14e12;
    double fp64_rate = 7e12;
    double memory_rate = 800e9;
    std::uint32_t room_in_tiles = 1 << 20;
    double wait_per_launch = 0;
    double timer_error = 1;
    std::function<double(double seconds)> share_of_speed = [](double) { return 1.0; };

    // Runs in each launch of "fp32", "fp64" or "memory". It may spoil the sum, or throw.
    std::function<void(const std::string& kernel, std::uint32_t& sum)> on_launch;

    bool opened = false;
    std::uint32_t buffer_tiles = 0;
    Seconds now{};
};

class ScriptedCard final : public Card {
public:
    explicit ScriptedCard(Script& script) : script_(script) {}

    DeviceLimits limits() const override { return script_.limits; }

    Seconds run_fma(Precision precision, std::uint32_t groups, std::uint32_t rounds) override {
        sum_ += groups * fma_checksum(256, rounds);
        const double operations = 2.0 * 256 * fmas_per_round * rounds * groups;
        return precision == Precision::fp32 ? spend("fp32", operations / script_.fp32_rate)
                                            : spend("fp64", operations / script_.fp64_rate);
    }

    bool fill_buffer(std::uint32_t tiles) override {
        script_.buffer_tiles = tiles;
        return tiles <= script_.room_in_tiles;
    }

    Seconds run_read(std::uint32_t first_tile, std::uint32_t groups) override {
        sum_ += read_checksum(first_tile + groups, script_.buffer_tiles) -
                read_checksum(first_tile, script_.buffer_tiles);
        return spend("memory", double{tile_bytes} * groups / script_.memory_rate);
    }

    void clear_sums() override { sum_ = 0; }
    std::vector<std::uint32_t> sums() override { return {sum_}; }

private:
    Seconds spend(const std::string& kernel, double seconds) {
        if (script_.on_launch) script_.on_launch(kernel, sum_);
        seconds /= script_.share_of_speed(script_.now.count());
        script_.now += Seconds(seconds + script_.wait_per_launch);
        return Seconds(seconds * script_.timer_error);
    }

    Script& script_;
    std::uint32_t sum_ = 0;
};

class ScriptedBackend final : public Backend {
public:
    explicit ScriptedBackend(Script& script) : script_(script) {}

    std::string name() const override { return "scripted"; }
    std::vector<Device> devices() override { return {script_.device}; }

    std::unique_ptr<Card> open(unsigned) override {
        script_.opened = true;
        if (auto& processes = nvml_state().compute_processes) ++*processes;
        return std::make_unique<ScriptedCard>(script_);
    }

private:
    Script& script_;
};

}  // namespace retime::probe_programs::testing
