// Whether an installed version runs on a card: by what we have seen it do, else by its files.
#pragma once

#include "retime/model/host.hpp"
#include "retime/model/installation.hpp"

namespace retime::plan {

// An app that has no code for a card fails well within this.
inline constexpr Seconds quick_failure_time{60};

// Whether it got past the point where such an app fails.
bool shows_that_it_runs(const TaskRun& run);

Verdict fit_on(const Card& card, const Project& project, const AppVersion& version,
               const Installations& installations);

// Every GPU version, on each of its vendor's cards.
std::vector<CardFit> all_fits(const Host& host, const Installations& installations);

}  // namespace retime::plan
