// Seconds, operations and rates as separate types, so that they cannot be mixed up.
#pragma once

#include <chrono>
#include <compare>

namespace retime {

using Seconds = std::chrono::duration<double>;
using WallTime = std::chrono::time_point<std::chrono::system_clock, Seconds>;

struct Ops {
    double value = 0;
    auto operator<=>(const Ops&) const = default;
};

struct Flops {
    double value = 0;
    auto operator<=>(const Flops&) const = default;
};

inline constexpr double giga = 1e9;

constexpr Seconds operator/(Ops work, Flops rate) {
    return Seconds{work.value / rate.value};
}
constexpr Ops operator*(Seconds time, Flops rate) {
    return Ops{time.count() * rate.value};
}
constexpr Flops operator*(Flops rate, double factor) {
    return Flops{rate.value * factor};
}
constexpr double operator/(Flops a, Flops b) {
    return a.value / b.value;
}

}  // namespace retime
