// What NVIDIA's cards tell beyond CUDA and OpenCL: their nominal peaks, and their present state.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "probe_programs/backend.hpp"

namespace retime::probe_programs {

// The capability is major * 10 + minor. A peak is empty where the capability does not settle it.
Peaks nvidia_peaks(unsigned capability, unsigned multiprocessors, double clock_hertz);

// Why a card holds its clock down.
namespace throttle {
constexpr std::uint64_t owners_setting = 0x02;
constexpr std::uint64_t power_cap = 0x04;
constexpr std::uint64_t hardware_slowdown = 0x08;
constexpr std::uint64_t software_thermal = 0x20;
constexpr std::uint64_t hardware_thermal = 0x40;
constexpr std::uint64_t power_brake = 0x80;
}  // namespace throttle

// NVIDIA's management library, loaded at run time because many hosts lack it. An empty answer
// means unknown: the library is absent, or the card is too old for the question.
class NvmlCard {
public:
    // Finds the card by its PCI address. Other vendors' cards get empty answers.
    explicit NvmlCard(const Device& device);
    ~NvmlCard();
    NvmlCard(const NvmlCard&) = delete;
    NvmlCard& operator=(const NvmlCard&) = delete;

    std::optional<unsigned> smi_index() const;
    std::optional<std::string> uuid() const;
    std::optional<std::string> driver_version() const;

    // Unknown on a card that MIG has sliced, where the other slices' processes do no harm.
    std::optional<unsigned> compute_processes() const;
    std::optional<unsigned> busy_percent() const;  // over a past period of 1/6 s to 1 s
    std::optional<std::uint64_t> throttle_reasons() const;
    std::optional<double> clock_hertz() const;
    std::optional<double> memory_clock_hertz() const;

private:
    bool is_sliced() const;
    std::optional<double> hertz_of(int clock) const;

    template <typename... Arguments>
    int call(const char* function, Arguments... arguments) const;

    template <typename Answer, typename... Arguments>
    std::optional<Answer> ask(const char* function, Arguments... arguments) const;

    void* library_ = nullptr;  // set only while initialised
    void* handle_ = nullptr;
};

}  // namespace retime::probe_programs
