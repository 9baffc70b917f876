#include <fmt/format.h>

#include <algorithm>

#include "retime/probe/measure.hpp"
#include "roster.hpp"
#include "speed_book.hpp"
#include "transaction.hpp"

namespace retime::commands {
namespace {

// Devices that are none of BOINC's three vendors' GPUs.
void add_other_devices(const Options& options, probe::Programs& programs,
                       const probe::DeviceList& device_list, report::Report& report) {
    std::map<std::string, int> counts;
    for (const probe::Device& device : device_list.devices) {
        if (device.is_cpu ? !options.include_cpu : device.vendor.has_value()) continue;
        const std::string kind = device.is_cpu ? "cpu" : "other";
        auto measured = options.dry_run ? probe::Measurement{{}, "this is a dry run"}
                                        : programs.measure({device}, {}).front();
        report.devices.push_back(
            {fmt::format("{}:{}", kind, counts[kind]++),
             device.name,
             std::nullopt,
             std::move(measured.speed),
             std::move(measured.failure),
             {.pci = device.pci, .uuid = device.uuid, .opencl_index = device.index}});
    }
}

void require_a_device(const probe::DeviceList& device_list, const report::Report& report) {
    if (!report.devices.empty()) return;
    std::string message = "there is no GPU to measure";
    for (const auto& [backend, failure] : device_list.failures) {
        message += fmt::format("; {}: {}", probe::to_string(backend), failure);
    }
    throw Error(Failure::unavailable, message,
                "check the driver; --include-cpu measures OpenCL's CPU devices");
}

void probe_without_boinc(const Options& options, report::Report& report) {
    report::ProgressLine progress{!options.quiet};
    progress.show("Measuring");
    probe::Programs programs = probe_programs(options);
    const probe::DeviceList device_list = programs.list({});
    const std::vector<Card> cards = probe::cards_in(device_list);
    const Speeds speeds = probe::measure_gpus(
        cards, cards, {}, device_list, [&](const std::vector<probe::Device>& devices) {
            return options.dry_run
                       ? std::vector(devices.size(), probe::Measurement{{}, "this is a dry run"})
                       : programs.measure(devices, {});
        });
    for (const Card& card : cards) {
        report::Device& device = report.devices.emplace_back(describe(card, cards, device_list));
        // Without BOINC there is no nominal figure to fall back on.
        const Speed& speed = speeds.at(card.id);
        if (speed.source == Source::measured) {
            device.speed = speed;
        } else {
            device.failure = speed.note;
        }
    }
    add_other_devices(options, programs, device_list, report);
    require_a_device(device_list, report);
}

}  // namespace

void probe(const Options& options, report::Report& report) {
    const auto folder = find_data_folder(options.data_dir);
    if (!folder) return probe_without_boinc(options, report);

    Site site{options, report, *folder, options.dry_run ? Access::look : Access::change};
    View view = begin(site);
    const std::vector<Card> cards = view.snapshot.host.cards;
    require_known_cards(options, cards);
    std::vector<Card> wanted = cards;
    std::erase_if(wanted, [&](const Card& card) { return options.given_speeds.contains(card.id); });
    SpeedBook speeds{site};
    if (speeds.prepare(view, std::move(wanted)) && !options.dry_run) {
        with_idle_cards(site, view, [&] { speeds.measure(); });
    }
    speeds.speeds_of(cards);
    if (options.shared_probe && !options.shared_probe->has_other_devices) return;
    add_other_devices(options, speeds.programs(), speeds.device_list(), report);
    require_a_device(speeds.device_list(), report);
}

}  // namespace retime::commands
