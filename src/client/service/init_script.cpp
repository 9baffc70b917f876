// A client that Debian's init script started, on a machine without systemd or behind its back.
#include <fmt/core.h>

#include "kinds.hpp"
#include "retime/model/text.hpp"

namespace retime::client {
namespace {

constexpr const char* init_script = "/etc/init.d/boinc-client";

}  // namespace

std::optional<ServiceSpec> identify_init_script(const os::Process& client) {
    const auto pid_file = os::read_tail("/var/run/boinc.pid", 64);
    if (!pid_file || parse_number<int>(trimmed(pid_file->text)) != client.id().pid ||
        !os::name_exists(init_script)) {
        return std::nullopt;
    }
    require_root_for(init_script);
    require_way_out_of_sandbox();
    return ServiceSpec{.kind = ServiceKind::init_script};
}

ServiceCommand init_script_command(Verb verb) {
    // Without the second variable, the script would hand the job to a unit that is not in charge.
    const os::Command command{
        .arguments = {init_script, std::string{to_string(verb)}},
        .environment = {std::string{system_path}, "SYSTEMCTL_SKIP_REDIRECT=1"},
        .privileged = true};
    return {outside_sandbox(verb, command), fmt::format("{} {}", init_script, to_string(verb))};
}

}  // namespace retime::client
