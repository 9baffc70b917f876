// What real tasks say about how fast an app version runs on each card.
#pragma once

#include <map>
#include <span>

#include "retime/model/host.hpp"

namespace retime::plan {

struct ExpectedSpeed {
    Flops worst;    // limits come from this
    Flops typical;  // and estimates from this
    std::size_t samples = 0;
};

using ExpectedSpeeds = std::map<CardId, ExpectedSpeed>;

Flops mean_speed(const ExpectedSpeeds& expectations);

// The tasks that were timed, as total work over total time and as the slow tail.
class Timings {
public:
    void add(Ops work, Seconds time);

    std::size_t count() const { return paces_.size(); }

    // A ratio of sums gets a whole queue right. A median would miss the hard tasks.
    Flops typical() const { return Flops{work_.value / time_.count()}; }
    Flops tail() const;

private:
    Ops work_;
    Seconds time_{};
    std::vector<double> paces_;  // seconds an operation
};

// The job log names no app, so each job that we did not see run is put down to the versions whose
// `flops` it is nearest to. Each version offers the figures that it may have run under.
std::vector<Timings> attribute_jobs(const Project& project,
                                    std::span<const std::vector<Flops>> figures);

// Corrects what the cards' speeds suggest: first by the job log, then by this version's runs.
ExpectedSpeeds corrected(ExpectedSpeeds expectations, const Timings& logged,
                         const std::vector<Card>& cards, const Project& project,
                         std::string_view version);

bool is_known_to_checkpoint(const Project& project, std::size_t version);

}  // namespace retime::plan
