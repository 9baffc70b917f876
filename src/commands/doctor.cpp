#include <fmt/core.h>

#include "retime/boinc/installation.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/doctor/diagnosis.hpp"
#include "retime/doctor/unseen_cards.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/plan/card_fit.hpp"
#include "rules.hpp"
#include "speed_book.hpp"
#include "transaction.hpp"

namespace retime::commands {
namespace {

// As whoever runs us, and so before we become the folder's owner. No kernel runs.
doctor::ShellView look_from_the_shell(const Options& options) {
    report::ProgressLine progress{!options.quiet};
    progress.show("Looking for the cards");
    return {doctor::gpu_device_files(), probe_programs(options).list({}), os::own_environment()};
}

void note_all(Site& site, Findings findings) {
    for (Finding& finding : findings) site.note(std::move(finding));
}

}  // namespace

void doctor(const Options& options, report::Report& report) {
    const os::Path folder = require_data_folder(options);
    doctor::ShellView shell = look_from_the_shell(options);
    Site site{options, report, folder,
              options.apply && !options.dry_run ? Access::change : Access::look};
    View view = options.apply ? begin(site) : site.observe();
    const Host& host = view.snapshot.host;
    require_known_cards(options, host.cards);

    const doctor::Case facts{
        view.snapshot,
        boinc::read_installations(view.snapshot),
        std::move(view.reported),
        SpeedBook{site}.speeds_of(host.cards),
        site.store.edit_history(Field::flops),
        options.policy,
        os::now(),
        view.client ? doctor::vendors_awaiting_restart(view.snapshot) : std::set<Vendor>{}};
    report.plan = plan::make_plan(host, facts.speeds, facts.edit_history, facts.policy, facts.now);
    report.plan.drop_edits();
    report.fits = plan::all_fits(host, facts.installations);

    doctor::Diagnosis diagnosis = diagnose(facts);
    note_all(site, std::move(diagnosis.findings));
    std::erase_if(report.findings,
                  [](const Finding& finding) { return finding.code == FindingCode::card_unused; });
    note_all(site, explain_unused_cards(facts, report.plan, report.fits));
    const auto client = doctor::view_of_client(view.snapshot, view.client, shell.device_files);
    note_all(site, find_unseen_cards(shell, client));
    note_obstacles(site, view);

    for (const ExcludeGpu& rule : diagnosis.rules)
        report.rules.push_back({rule, boinc::rule_text(rule)});
    if (options.apply) add_rules(site, view, diagnosis.rules);
}

}  // namespace retime::commands
