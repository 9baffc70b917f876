#include "retime/boinc/wrappers.hpp"

#include "retime/boinc/scanner.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/os/regular_file.hpp"

namespace retime::boinc {
namespace {

// Unless the project has a file copied, the slot holds only its path.
std::optional<os::File> read_slot_file(const os::Path& slot, std::string_view name) {
    auto file = os::read_file(slot / name, os::mebibyte);
    if (!file) return std::nullopt;
    Scanner scanner{file->text};
    std::string target;
    if (!scanner.next() || !scanner.read("soft_link", target)) return file;
    return os::read_file(slot / target, os::mebibyte);
}

OnQuit vbox_on_quit(const os::Path& slot) {
    std::optional<os::File> job;
    failure_of([&] { job = read_slot_file(slot, "vbox_job.xml"); });
    if (!job) return OnQuit::starts_afresh;
    bool saves = false;
    bool takes_no_snapshots = false;
    for (Scanner scanner{job->text}; scanner.next();) {
        std::ignore = scanner.read("enable_vm_savestate_usage", saves) ||
                      scanner.read("disable_automatic_checkpoints", takes_no_snapshots);
    }
    if (saves) return OnQuit::saves_its_machine;
    return takes_no_snapshots ? OnQuit::starts_afresh : OnQuit::returns_to_checkpoint;
}

// Every release that announces itself like this pauses its container.
bool has_docker_banner(const os::Path& slot) {
    constexpr std::size_t first_lines = 1024;
    const auto log = os::RegularFile::open(slot / "stderr.txt");
    const std::string text = log ? log->read(0, first_lines) : "";
    for (std::string_view rest = text; !rest.empty();) {
        const std::string_view line = take_until(rest, '\n');
        if (line.starts_with("docker_wrapper ") && line.ends_with(" starting")) return true;
    }
    return false;
}

}  // namespace

OnQuit on_quit(const os::Path& data_dir, int slot, const AppVersion& version) {
    const os::Path folder = data_dir / "slots" / std::to_string(slot);
    std::optional<OnQuit> seen;
    failure_of([&] {
        if (os::name_exists(folder / "vbox_job.xml")) {
            seen = vbox_on_quit(folder);
        } else if (has_docker_banner(folder)) {
            seen = OnQuit::pauses_its_container;
        }
    });
    const bool is_docker =
        contains(version.plan_class, "docker") ||
        (!version.files.empty() && contains(version.files.front(), "docker_wrapper"));
    return seen.value_or(is_docker ? OnQuit::starts_afresh : OnQuit::returns_to_checkpoint);
}

}  // namespace retime::boinc
