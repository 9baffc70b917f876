#include "retime/os/clock.hpp"
#include "speed_book.hpp"
#include "transaction.hpp"

namespace retime::commands {
namespace {

class Fix : public Job {
public:
    explicit Fix(Site& site)
        : site_(site), speeds_(site), ledger_(site.store.ledger(Field::flops)) {}

    Plan plan(const boinc::Snapshot& snapshot) override {
        const Host& host = snapshot.host;
        return plan::make_plan(host, speeds_.speeds_of(host.cards), ledger_, site_.options.policy,
                               os::now());
    }

    bool justifies_restart(const Plan& plan) override {
        return site_.options.force ||
               plan::justifies_restart(plan, site_.store.last_restart(), os::now());
    }

    bool needs_idle_cards(const View& view) override {
        auto unknown = speeds_.unknown_among(view.snapshot.host.cards);
        return !unknown.empty() && speeds_.prepare(view, std::move(unknown));
    }

    void use_idle_cards() override { speeds_.measure(); }

private:
    Site& site_;
    SpeedBook speeds_;
    Ledger ledger_;
};

}  // namespace

void fix(const Options& options, report::Report& report) {
    Site site{options, report, require_data_folder(options),
              options.dry_run ? Access::look : Access::change};
    View view = begin(site);
    require_known_cards(options, view.snapshot.host.cards);
    Fix job{site};
    transact(site, std::move(view), job);
}

}  // namespace retime::commands
