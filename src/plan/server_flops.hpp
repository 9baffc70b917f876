// What the `flops` that a server sent describes. No file says, so it is worked out from the job
// log.
#pragma once

#include <span>

#include "retime/model/plan.hpp"

namespace retime::plan {

// A server goes by a host's own results once it has this many.
inline constexpr std::size_t results_to_learn_from = 11;

// How many times the greater is the lesser.
inline double factor_between(double a, double b) {
    return std::max(a / b, b / a);
}

// An app version's `flops`.
struct VersionFlops {
    Flops server;
    Flops current;
    WallTime edited{};  // when we first changed it

    // What came before our edit must read as it did then, or a second run would plan otherwise.
    Flops at(WallTime time) const { return time > edited ? current : server; }
};

// The job log's lines of one app version.
struct VersionJobs {
    std::vector<const LoggedJob*> all;
    std::vector<const LoggedJob*> unseen;  // those that we have no record of on a card
};

// The job log names no app, so a job that we did not see run is put down to a version by the
// `flops` that it ran under, or else by its speed. Both lists are in the order of the project's
// versions.
std::vector<VersionJobs> attribute_jobs(const Project& project,
                                        std::span<const VersionFlops> versions);

// Whether this is the guess that a server makes from the CPU's benchmark, for a new app version.
bool is_blind_guess(Flops server, const Resources& resources, Flops cpu_speed);

FlopsBasis basis_of(const Host& host, const Project& project, std::size_t version,
                    const VersionFlops& flops, const VersionJobs& jobs);

}  // namespace retime::plan
