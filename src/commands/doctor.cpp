#include <fmt/core.h>

#include "retime/boinc/rules.hpp"
#include "retime/cuda_compat/compat_table.hpp"
#include "retime/doctor/diagnosis.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "rules.hpp"
#include "speed_book.hpp"
#include "transaction.hpp"

namespace retime::commands {
namespace {

// As whoever runs us, and so before we become the folder's owner. No kernel runs.
doctor::ShellGpus look_from_the_shell(const Options& options) {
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
    const doctor::ShellGpus shell = look_from_the_shell(options);
    Site site{options, report, folder,
              options.apply && !options.dry_run ? Access::change : Access::look};
    View view = options.apply ? begin(site) : site.observe();
    const Host& host = view.snapshot.host;
    require_known_cards(options, host.cards);

    const auto client = view.client ? std::optional{view.client->id()} : std::nullopt;
    doctor::Diagnosis diagnosis = doctor::diagnose(
        {view.snapshot, cuda_compat::read_compat_table(view.snapshot), std::move(view.reported),
         SpeedBook{site}.speeds_of(host.cards), site.store.edit_history(Field::flops),
         options.policy, os::now(), client.has_value(), shell,
         doctor::read_client_gpus(folder, client, shell)});
    report.plan = std::move(diagnosis.plan);
    report.fits = std::move(diagnosis.compat);
    note_all(site, std::move(diagnosis.findings));
    note_obstacles(site, view);

    for (const ExcludeGpu& rule : diagnosis.rules)
        report.rules.push_back({rule, boinc::rule_text(rule)});
    if (options.apply) add_rules(site, view, diagnosis.rules);
}

}  // namespace retime::commands
