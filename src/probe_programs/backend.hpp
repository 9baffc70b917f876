// The seam between the measurement and a GPU library. Every failure is a std::runtime_error
// whose text is meant for the user.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "probe_programs/report.hpp"

namespace retime::probe_programs {

using Seconds = std::chrono::duration<double>;

enum class Precision { fp32, fp64 };

struct Peaks {
    std::optional<double> fp32;
    std::optional<double> fp64;
    std::optional<double> memory;
    double clock_hertz = 0;         // the clock that the two arithmetic peaks assume
    double memory_clock_hertz = 0;  // and the one that the memory's does
};

struct DeviceLimits {
    std::uint32_t compute_units = 1;
    std::uint32_t fp32_lanes = 0;  // in one group: threads times vector width
    std::uint32_t fp64_lanes = 0;  // 0 without FP64
    bool is_cpu = false;
    std::uint64_t cache_bytes = 0;
    std::uint64_t spare_bytes = 0;  // the most that the read kernel's buffer may take
    Peaks peaks;
};

// An open card, which runs the kernels of workload.hpp. A run waits for its launch and returns
// the time between the card's own events, which may be any nonsense.
class Card {
public:
    virtual ~Card() = default;

    virtual DeviceLimits limits() const = 0;
    virtual Seconds run_fma(Precision precision, std::uint32_t groups, std::uint32_t rounds) = 0;

    // Allocates the buffer and writes the pattern. False if there is no room for it.
    virtual bool fill_buffer(std::uint32_t tiles) = 0;
    virtual Seconds run_read(std::uint32_t first_tile, std::uint32_t groups) = 0;

    virtual void clear_sums() = 0;
    virtual std::vector<std::uint32_t> sums() = 0;
};

class Backend {
public:
    virtual ~Backend() = default;

    virtual std::string name() const = 0;

    // Creates no context. A device that does not answer is left out, and its index with it.
    virtual std::vector<Device> devices() = 0;

    // The index is one that devices() gave.
    virtual std::unique_ptr<Card> open(unsigned index) = 0;
};

// Each program links one definition: cuda/backend.cpp or opencl/backend.cpp.
std::unique_ptr<Backend> make_backend();

}  // namespace retime::probe_programs
