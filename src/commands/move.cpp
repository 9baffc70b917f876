#include <fmt/core.h>

#include "retime/cuda_compat/compat_table.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "speed_book.hpp"
#include "transaction.hpp"

namespace retime::commands {
namespace {

class Moving : public Job {
public:
    explicit Moving(Site& site)
        : options_(site.options),
          speeds_(site),
          edit_history_(site.store.edit_history(Field::flops)) {}

    Plan plan(const boinc::DataDirFiles& snapshot) override {
        const Host& host = snapshot.host;
        const plan::MoveRequest& request = options_.move.request;
        const plan::MoveTarget target =
            plan::find_move_target(host, request, cuda_compat::read_compat_table(snapshot));
        return plan::make_move_plan(host, request, target, speeds_.speeds_of(host.cards),
                                    edit_history_, options_.policy, os::now());
    }

    bool justifies_restart(const Plan& plan) override { return !plan.moves.empty(); }

private:
    const Options& options_;
    SpeedBook speeds_;
    EditHistory edit_history_;
};

}  // namespace

void move(const Options& options, report::Report& report) {
    Options in_effect = options;
    in_effect.dry_run = options.dry_run || !options.move.confirmed;
    Site site{in_effect, report, require_data_folder(options),
              in_effect.dry_run ? Access::look : Access::change};
    View view = begin(site);
    require_known_cards(options, view.snapshot.host.cards);
    Moving job{site};
    transact(site, std::move(view), job);

    if (options.dry_run || options.move.confirmed || report.plan.moves.empty()) return;
    throw Error(Failure::usage,
                fmt::format("{} would be moved, but --yes was not given",
                            count_of(report.plan.moves.size(), "task")),
                "read the plan and the warning, then run this again with --yes");
}

}  // namespace retime::commands
