#include "retime/plan/planner.hpp"

#include <utility>

#include "rules.hpp"
#include "transaction.hpp"

namespace retime::commands {
namespace {

class Undo : public Job {
public:
    explicit Undo(Site& site) : edit_history_(site.store.edit_history()) {}

    Plan plan(const boinc::DataDirFiles& snapshot) override {
        return plan::make_undo_plan(snapshot.host, edit_history_);
    }
    bool justifies_restart(const Plan&) override { return true; }

private:
    EditHistory edit_history_;
};

}  // namespace

void undo(const Options& options, report::Report& report) {
    Site site{options, report, require_data_folder(options),
              options.dry_run ? Access::look : Access::change};
    View view = begin(site);
    // First, since a task that runs on a card that a rule excludes could not return to it.
    remove_added_rules(site, view);
    const bool rules_have_changed = std::exchange(report.changed, false);
    if (rules_have_changed) view = site.observe();

    Undo job{site};
    const auto failure = failure_of([&] { transact(site, std::move(view), job); });
    // Changes that are listed beside `changed` would pass for made.
    if (rules_have_changed && !report.changed) report.plan.drop_edits();
    report.changed = report.changed || rules_have_changed;
    if (failure) throw Error{*failure};
}

}  // namespace retime::commands
