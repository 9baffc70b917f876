#include "probe_programs/nvidia_peaks.hpp"

#include <array>

namespace retime::kernels {
namespace {

// FMAs that one multiprocessor completes each clock; 0 where products of one capability differ.
struct Lanes {
    unsigned capability;
    unsigned fp32;
    unsigned fp64;
};

constexpr auto lanes_by_capability = std::to_array<Lanes>({
    {20, 32, 0},    {21, 48, 4},                                  // Fermi
    {30, 192, 8},   {32, 192, 8},  {35, 192, 0},  {37, 192, 64},  // Kepler
    {50, 128, 4},   {52, 128, 4},  {53, 128, 4},                  // Maxwell
    {60, 64, 32},   {61, 128, 4},  {62, 128, 4},                  // Pascal
    {70, 64, 32},   {72, 64, 0},   {75, 64, 2},                   // Volta, Turing
    {80, 64, 32},   {86, 128, 2},  {87, 128, 0},  {89, 128, 2},   // Ampere, Ada
    {90, 128, 64},                                                // Hopper
    {100, 128, 64}, {103, 128, 0}, {120, 128, 2}, {121, 128, 2},  // Blackwell
});

}  // namespace

Peaks nvidia_peaks(unsigned capability, unsigned multiprocessors, double clock_hertz) {
    const auto peak = [&](unsigned lanes) {
        const double rate = 2.0 * lanes * multiprocessors * clock_hertz;
        return rate > 0 ? std::optional(rate) : std::nullopt;
    };
    for (const Lanes& lanes : lanes_by_capability) {
        if (lanes.capability == capability) {
            return {.fp32 = peak(lanes.fp32), .fp64 = peak(lanes.fp64), .clock_hertz = clock_hertz};
        }
    }
    return {.clock_hertz = clock_hertz};
}

}  // namespace retime::kernels
