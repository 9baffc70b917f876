#include "preflight.hpp"
#include "retime/os/clock.hpp"
#include "retime/plan/timing.hpp"
#include "retime/probe/identity.hpp"
#include "roster.hpp"
#include "speed_book.hpp"

namespace retime::commands {
namespace {

// HTCondor runs this beside its jobs, so no card is measured.
void list_cards_without_boinc(const Options& options, report::Report& report) {
    const probe::DeviceList device_list = probe_programs(options).list({});
    const std::vector<Card> cards = probe::cards_in(device_list);
    require_known_cards(options, cards);
    for (const Card& card : cards) {
        report::Device& device = report.devices.emplace_back(describe(card, cards, device_list));
        if (const auto given = options.given_speeds.find(card.id);
            given != options.given_speeds.end()) {
            device.speed = Speed{Source::given, given->second};
        } else {
            device.failure = "not measured; boinc-retime probe --format classad does that";
        }
    }
}

}  // namespace

void status(const Options& options, report::Report& report) {
    if (options.format == Format::classad && !find_data_folder(options.data_dir)) {
        return list_cards_without_boinc(options, report);
    }
    Site site{options, report, require_data_folder(options), Access::look};
    if (!site.store.is_hidden()) {
        report.restart_stats = {site.store.restart_count(), site.store.last_success()};
    }
    const View view = site.observe();
    const Host& host = view.snapshot.host;
    require_known_cards(options, host.cards);
    report.plan = plan::make_plan(host, SpeedBook{site}.speeds_of(host.cards),
                                  site.store.edit_history(Field::flops), options.policy, os::now());
    report.plan.changes.clear();
    report.next_run_within = plan::next_fix_within(report.plan);
    note_obstacles(site, view);
}

}  // namespace retime::commands
