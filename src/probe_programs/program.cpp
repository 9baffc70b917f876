#include "probe_programs/program.hpp"

#include <fcntl.h>
#include <sysexits.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "probe_programs/warnings.hpp"

namespace retime::probe_programs {
namespace {

std::optional<unsigned> parse_index(const std::string& text) {
    unsigned index = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), end, index);
    if (failure != std::errc{} || stop != end) return std::nullopt;
    return index;
}

void complete_identity(Device& device, const NvmlCard& nvml) {
    device.smi_index = nvml.smi_index();
    device.driver = nvml.driver_version().value_or(device.driver);
    if (!device.uuid) device.uuid = nvml.uuid();
}

Device find_device(Backend& backend, unsigned index) {
    for (const Device& device : backend.devices()) {
        if (device.index == index) return device;
    }
    throw std::runtime_error("there is no device " + std::to_string(index));
}

template <typename Document>
Reply reply_with(const Backend& backend, const Document& document,
                 std::unique_ptr<Card> card = nullptr) {
    return {document.error ? EX_UNAVAILABLE : EX_OK, to_json(backend.name(), document),
            std::move(card)};
}

Reply list_devices(Backend& backend) {
    Listing listing;
    try {
        listing.devices = backend.devices();
        for (Device& device : listing.devices) complete_identity(device, NvmlCard(device));
    } catch (const std::exception& failure) {
        listing.error = failure.what();
    }
    return reply_with(backend, listing);
}

Reply measure_device(Backend& backend, unsigned index, const SamplingPolicy& policy) {
    Report report;
    std::unique_ptr<Card> card;
    try {
        Device& device = report.device.emplace(find_device(backend, index));
        const NvmlCard nvml(device);
        complete_identity(device, nvml);

        const OtherLoad other_load = await_quiet(nvml, policy);
        card = backend.open(index);
        report.measurement = measure(*card, nvml, policy);
        judge_other_load(other_load, nvml, report.measurement.messages);
    } catch (const std::exception& failure) {
        report.error = failure.what();
    }
    return reply_with(backend, report, std::move(card));
}

}  // namespace

Reply answer(Backend& backend, const std::vector<std::string>& arguments,
             const SamplingPolicy& policy) {
    if (arguments.size() == 1 && arguments[0] == "--list") return list_devices(backend);
    if (arguments.size() == 2 && arguments[0] == "--device") {
        if (const auto index = parse_index(arguments[1])) {
            return measure_device(backend, *index, policy);
        }
    }
    const std::string usage =
        "usage: boinc-retime-probe-" + backend.name() + " --list | --device INDEX";
    return {EX_USAGE, to_json(backend.name(), Listing{.error = usage})};
}

void run_program(Backend& backend, int argc, char** argv) {
    const int parent = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);

    const Reply reply = answer(backend, {argv + 1, argv + argc});
    if (dprintf(parent, "%s\n", reply.json.c_str()) < 0) {
        std::perror("cannot write to standard output");
        std::_Exit(EX_IOERR);
    }
    std::_Exit(reply.exit_code);
}

}  // namespace retime::probe_programs
