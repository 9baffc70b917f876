#include "kernels/program.hpp"

#include <fcntl.h>
#include <sysexits.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <stdexcept>

#include "kernels/doubts.hpp"
#include "kernels/measure.hpp"
#include "kernels/nvml.hpp"

namespace retime::kernels {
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

Listing list_devices(Backend& backend) {
    Listing listing;
    try {
        listing.devices = backend.devices();
        for (Device& device : listing.devices) complete_identity(device, NvmlCard(device));
    } catch (const std::exception& failure) {
        listing.error = failure.what();
    }
    return listing;
}

Report measure_device(Backend& backend, unsigned index, const SamplingPolicy& policy) {
    Report report;
    try {
        Device& device = report.device.emplace(find_device(backend, index));
        const NvmlCard nvml(device);
        complete_identity(device, nvml);

        const Company company = await_quiet(nvml);
        const std::unique_ptr<Card> card = backend.open(index);
        report.measurement = measure(*card, nvml, policy);
        judge_company(company, nvml, report.measurement.remarks);
    } catch (const std::exception& failure) {
        report.error = failure.what();
    }
    return report;
}

}  // namespace

Reply answer(Backend& backend, const std::vector<std::string>& arguments,
             const SamplingPolicy& policy) {
    const auto reply = [&](const auto& document) {
        return Reply{document.error ? EX_UNAVAILABLE : EX_OK, to_json(backend.name(), document)};
    };
    if (arguments.size() == 1 && arguments[0] == "--list") return reply(list_devices(backend));
    if (arguments.size() == 2 && arguments[0] == "--device") {
        if (const auto index = parse_index(arguments[1])) {
            return reply(measure_device(backend, *index, policy));
        }
    }
    const std::string usage =
        "usage: boinc-retime-probe-" + backend.name() + " --list | --device INDEX";
    return {EX_USAGE, to_json(backend.name(), Listing{.error = usage})};
}

int run_program(Backend& backend, int argc, char** argv) {
    const int parent = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);

    const Reply reply = answer(backend, {argv + 1, argv + argc});
    if (dprintf(parent, "%s\n", reply.json.c_str()) < 0) {
        std::perror("cannot write to standard output");
        return EX_IOERR;
    }
    return reply.exit_code;
}

}  // namespace retime::kernels
