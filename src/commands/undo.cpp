#include "retime/plan/undo.hpp"

#include "rules.hpp"
#include "transaction.hpp"

namespace retime::commands {
namespace {

class Undo : public Job {
public:
    explicit Undo(Site& site) : ledger_(site.store.ledger()) {}

    Plan plan(const boinc::Snapshot& snapshot) override {
        return plan::make_undo_plan(snapshot.host, ledger_);
    }
    bool justifies_restart(const Plan&) override { return true; }

private:
    Ledger ledger_;
};

}  // namespace

void undo(const Options& options, report::Report& report) {
    Site site{options, report, require_data_folder(options),
              options.dry_run ? Access::look : Access::change};
    View view = begin(site);
    Undo job{site};
    transact(site, std::move(view), job);
    // Last, so that a deferred undo has changed nothing.
    remove_added_rules(site);
}

}  // namespace retime::commands
