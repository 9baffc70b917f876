// A project's `flops` values and its DCF, fitted together.
#pragma once

#include <vector>

#include "retime/model/edit_history.hpp"
#include "server_flops.hpp"
#include "slowdowns.hpp"

namespace retime::plan {

// What to expect of tasks of about one size. Start-up time can swamp a short task, and tasks far
// apart in size are seldom the same kind of work, so each learns only from its like.
struct Forecast {
    ExpectedSpeeds cards;
    Flops mean;
    std::size_t samples = 0;  // the real tasks that it rests on
};

// One `flops` value and the cards behind it: an app version's, or a workunit's own.
struct FlopsEstimate {
    ValueId id;
    XmlValue<Flops> current;
    Flops server;
    Flops planned;
    FlopsBasis basis = FlopsBasis::best_card;
    bool in_app_info = false;
    bool is_read_only = false;
    bool is_workunits_own = false;

    ExpectedSpeeds
        cards;  // from tasks of all sizes; empty for CPU work, and work that cannot start
    std::map<long, Forecast> by_size;
    Flops from_runs;          // the right value for the tasks in the queue
    std::size_t samples = 0;  // the real tasks that this rests on

    Ops queued;              // in its unfinished tasks
    std::size_t places = 1;  // how many tasks the client can run at once

    // On the anonymous platform, the server then sizes each task to cancel whatever we write.
    bool is_cancelled() const { return in_app_info && basis == FlopsBasis::host_average; }

    // An absent element stays absent, as the client then works the figure out at each start.
    bool is_editable() const {
        return !cards.empty() && current.present() && !is_cancelled() && !is_read_only;
    }

    // Whether no reply of the server's can overwrite it.
    bool is_permanent() const { return in_app_info || is_workunits_own; }

    // What it will be once the server has sent another task of its version.
    Flops after_reply() const { return in_app_info ? current.value : server; }

    // For one of its unfinished tasks.
    const Forecast& forecast(Ops size) const;
};

class FlopsEstimates {
public:
    FlopsEstimates(const Host& host, const Project& project, const Slowdowns& slowdowns,
                   const EditHistory& edit_history);
    FlopsEstimates(const FlopsEstimates&) = delete;

    const FlopsEstimate& of(const Task& task) const;

    // Those that an unfinished GPU task uses, in the order of the file.
    const std::vector<const FlopsEstimate*>& in_use() const { return in_use_; }

    const std::vector<FlopsEstimate>& of_versions() const { return by_version_; }

    double dcf() const { return dcf_; }

    // How many tasks it was fitted to.
    std::size_t dcf_samples() const { return dcf_samples_; }

private:
    void fit_dcf(const Project& project);

    std::vector<FlopsEstimate> by_version_;
    std::map<std::size_t, FlopsEstimate> by_workunit_;
    std::vector<const FlopsEstimate*> in_use_;
    double dcf_ = 1;
    std::size_t dcf_samples_ = 0;
};

}  // namespace retime::plan
