// A project's `flops` values and its DCF, fitted together.
#pragma once

#include <vector>

#include "evidence.hpp"
#include "retime/model/edit_history.hpp"
#include "retime/plan/pace.hpp"

namespace retime::plan {

// One `flops` value and the cards behind it: an app version's, or a workunit's own.
struct Rate {
    ValueId id;
    XmlValue<Flops> current;
    Flops server;
    Flops planned;
    Flops guessed;             // from the cards' speeds alone
    Flops believed;            // corrected by real tasks
    std::size_t evidence = 0;  // how many of those
    Expectations cards;        // empty for CPU work, and for work that cannot start
    bool in_app_info = false;

    // An absent element stays absent, as the client then works the figure out at each start.
    bool is_editable() const { return !cards.empty() && current.present(); }
    bool is_observed() const;
    CardId slowest_card() const;  // there must be one
};

class Rates {
public:
    Rates(const Host& host, const Project& project, const Paces& paces,
          const EditHistory& edit_history);

    const Rate& of(const Task& task) const;

    // Those that an unfinished GPU task uses, in the order of the file.
    const std::vector<const Rate*>& in_use() const { return in_use_; }

    const std::vector<Rate>& of_versions() const { return by_version_; }

    double dcf() const { return dcf_; }

    // How many tasks it was fitted to.
    std::size_t dcf_evidence() const { return dcf_evidence_; }

private:
    void learn(const Host& host, const Project& project);
    void fit_dcf(const Project& project);

    std::vector<Rate> by_version_;
    std::map<std::size_t, Rate> by_workunit_;
    std::vector<const Rate*> in_use_;
    double dcf_ = 1;
    std::size_t dcf_evidence_ = 0;
};

}  // namespace retime::plan
