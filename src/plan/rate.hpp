// One `flops` value and the cards behind it: an app version's, or a workunit's own.
#pragma once

#include <vector>

#include "retime/model/ledger.hpp"
#include "retime/plan/pace.hpp"

namespace retime::plan {

struct Rate {
    ValueId id;
    Stored<Flops> current;
    Flops server;
    Flops planned;
    std::vector<CardId> cards;  // empty for CPU work, and for work that cannot start
    bool in_app_info = false;
};

// The rates of a project's versions, and of those unfinished tasks that have their own.
class Rates {
public:
    Rates(const Host& host, const Project& project, const Paces& paces, const Ledger& ledger);

    const Rate& of(const Task& task) const;

    // Those that an unfinished GPU task uses, in the order of the file.
    const std::vector<const Rate*>& in_use() const { return in_use_; }

    const std::vector<Rate>& of_versions() const { return by_version_; }

private:
    std::vector<Rate> by_version_;
    std::map<std::size_t, Rate> by_workunit_;
    std::vector<const Rate*> in_use_;
};

}  // namespace retime::plan
