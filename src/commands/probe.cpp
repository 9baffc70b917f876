// `probe`, and the cards of a host without BOINC.
#include <fmt/format.h>

#include "retime/commands/measure.hpp"
#include "retime/model/text.hpp"
#include "retime/probe/identity.hpp"

namespace retime::commands {
namespace {

using report::Report;

constexpr const char* dry_run_note = "this is a dry run";

// Devices that are none of BOINC's three vendors' GPUs.
void add_other_devices(probe::Prober& prober, const probe::GpuSpeeds& speeds,
                       const Options& options, std::vector<report::Device>& devices) {
    std::map<std::string, int> counts;
    for (const probe::Device& device : speeds.device_list().devices) {
        if (device.is_cpu ? !options.speeds.include_cpu : device.vendor.has_value()) continue;
        const std::string kind = device.is_cpu ? "cpu" : "other";
        auto measured = options.dry_run ? probe::Measurement{{}, dry_run_note}
                                        : prober.measure({device}, speeds.environment()).front();
        devices.push_back({fmt::format("{}:{}", kind, counts[kind]++),
                           device.name,
                           std::nullopt,
                           std::move(measured.speed),
                           std::move(measured.failure),
                           {.pci = device.pci, .uuid = device.uuid, .opencl_index = device.index}});
    }
    if (!devices.empty()) return;
    std::string message = "there is no GPU to measure";
    for (const auto& [backend, failure] : speeds.device_list().failures) {
        message += fmt::format("; {}: {}", probe::to_string(backend), failure);
    }
    throw Error(Failure::unavailable, message,
                "nothing was changed. Check that the GPU's driver is installed, or add "
                "--include-cpu to measure OpenCL's CPU devices");
}

std::optional<Finding> unmeasured_cards(const std::vector<report::Device>& devices) {
    std::vector<std::string> ids;
    Finding finding{.code = FindingCode::card_not_measured, .severity = Severity::info};
    for (const report::Device& device : devices) {
        if (device.speed->source != Source::nominal) continue;
        ids.push_back(device.id);
        finding.evidence.push_back(device.id + ": " + device.speed->note);
    }
    if (ids.empty()) return std::nullopt;
    finding.message = fmt::format(
        "{}. The host is still protected by the watcher or by fix, if you run either: they go by "
        "BOINC's own rating of a card, and then by how long real tasks take",
        ids.size() == devices.size() ? "no card could be measured"
                                     : listed(ids) + " could not be measured");
    finding.remedy =
        "nothing more is needed. If you mend the cause that is shown with the card, run `sudo "
        "boinc-retime probe` again";
    return finding;
}

}  // namespace

Report probe(const Context& context, const Options& options) {
    return run_in_data_dir(
        context, options, access_for(options), [&](DataDir& dir, Report& report) {
            const client::ClientState state = dir.recover_and_read();
            if (choose_cards(dir, state, Cards::all) && !dir.is_dry_run()) {
                const ClientToPause alone{dir};
                measure({&alone, 1});
            }
            report.devices = describe_cards(state.host().cards, dir.speeds);
            if (const auto finding = unmeasured_cards(report.devices);
                finding && !dir.is_dry_run()) {
                dir.findings.push_back(*finding);
            }
            if (options.speeds.lists_other_devices) {
                add_other_devices(context.prober, dir.speeds, options, report.devices);
            }
        });
}

Report describe_gpus(probe::Prober& prober, os::Clock& clock, Events& events,
                     const Options& options, bool measures) {
    Report report{.dry_run = options.dry_run};
    report.error = failure_of([&] {
        events.step("Looking for the cards");
        probe::GpuSpeeds speeds{prober, nullptr, clock,
                                measures ? std::map<CardId, Flops>{} : options.speeds.given};
        const std::vector<Card> cards = speeds.choose_all_listed();
        if (!measures) {
            require_known_cards(options.speeds, cards);
            speeds.skip_chosen("not measured; boinc-retime probe --format classad does that");
        } else if (options.dry_run) {
            speeds.skip_chosen(dry_run_note);
        } else {
            events.step("Measuring the cards");
            speeds.measure_chosen();
        }
        report.devices = describe_cards(cards, speeds);
        for (report::Device& device : report.devices) {
            // Without BOINC no card is in use, and there is no nominal figure to fall back on.
            device.use.reset();
            if (device.speed->source == Source::nominal) {
                device.failure = std::exchange(device.speed, std::nullopt)->note;
            }
        }
        if (measures) add_other_devices(prober, speeds, options, report.devices);
    });
    return report;
}

}  // namespace retime::commands
