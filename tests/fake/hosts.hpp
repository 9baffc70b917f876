// A small host to start from: one project, and two cards of which the second is seven times slower.
#pragma once

#include "fake/server.hpp"

namespace retime::fake {

inline constexpr CardId fast_card{Vendor::nvidia, 0};
inline constexpr CardId slow_card{Vendor::nvidia, 1};
inline constexpr double slow_card_slowdown = 7;
inline constexpr Flops server_flops{100 * giga};
inline const std::string project_url = "http://primes.example/";

// Indexes into the project's versions. The last two are of one app.
enum Version : std::size_t { search_on_gpu, sieve_on_gpu, sieve_on_cpu };

inline Host two_card_host() {
    const Resources gpu{Vendor::nvidia, 1, 0.1, {server_flops, {1, 1}}};
    const Resources cpu{std::nullopt, 0, 1, {server_flops, {1, 1}}};
    const std::string platform = "x86_64-pc-linux-gnu";
    Host host{{{fast_card, "Fast", Flops{900 * giga}, CardUse::used, true, true, "0000:01:00"},
               {slow_card, "Slow", Flops{300 * giga}, CardUse::used, false, true, "0000:02:00"}},
              {{.url = project_url,
                .name = "Primes",
                .uses_dcf = false,
                .versions = {{"search", 100, "cuda", platform, gpu, {"search_cuda"}},
                             {"sieve", 100, "cuda", platform, gpu, {"sieve_cuda"}},
                             {"sieve", 100, "", platform, cpu, {"sieve_cpu"}}}}},
              {7, 20, 5}};
    for (Card& card : host.cards) card.capability = 61;
    return host;
}

// `work` is its time on the fast card, and also the server's estimate.
inline NewTask task_of(std::string name, Seconds work, Seconds limit,
                       std::size_t version = search_on_gpu) {
    return {std::move(name),
            version,
            work * server_flops,
            limit * server_flops,
            {work, {{slow_card, slow_card_slowdown}}}};
}

inline TaskId id_of(std::string name) {
    return {project_url, std::move(name)};
}

}  // namespace retime::fake
