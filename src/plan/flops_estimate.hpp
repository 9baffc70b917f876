// A project's `flops` values and its DCF, fitted together.
#pragma once

#include <vector>

#include "expected_speed.hpp"
#include "retime/model/edit_history.hpp"
#include "slowdowns.hpp"

namespace retime::plan {

// One `flops` value and the cards behind it: an app version's, or a workunit's own.
struct FlopsEstimate {
    ValueId id;
    XmlValue<Flops> current;
    Flops server;
    Flops planned;
    Flops from_benchmark;     // from the cards' speeds alone
    Flops from_runs;          // corrected by real tasks
    std::size_t samples = 0;  // how many of those
    ExpectedSpeeds cards;     // empty for CPU work, and for work that cannot start
    bool in_app_info = false;

    // An absent element stays absent, as the client then works the figure out at each start.
    bool is_editable() const { return !cards.empty() && current.present(); }
    bool is_observed() const;
    CardId slowest_card() const;  // there must be one
};

class FlopsEstimates {
public:
    FlopsEstimates(const Host& host, const Project& project, const Slowdowns& slowdowns,
                   const EditHistory& edit_history);

    const FlopsEstimate& of(const Task& task) const;

    // Those that an unfinished GPU task uses, in the order of the file.
    const std::vector<const FlopsEstimate*>& in_use() const { return in_use_; }

    const std::vector<FlopsEstimate>& of_versions() const { return by_version_; }

    double dcf() const { return dcf_; }

    // How many tasks it was fitted to.
    std::size_t dcf_samples() const { return dcf_samples_; }

private:
    void learn(const Host& host, const Project& project);
    void fit_dcf(const Project& project);

    std::vector<FlopsEstimate> by_version_;
    std::map<std::size_t, FlopsEstimate> by_workunit_;
    std::vector<const FlopsEstimate*> in_use_;
    double dcf_ = 1;
    std::size_t dcf_samples_ = 0;
};

}  // namespace retime::plan
