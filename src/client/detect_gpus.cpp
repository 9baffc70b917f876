// Which cards a new client would find.
#include <fmt/core.h>

#include <algorithm>

#include "restart_costs.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/model/text.hpp"
#include "retime/os/child.hpp"

namespace retime::client {
namespace {

constexpr Seconds longest_detection{60};

[[noreturn]] void refuse_for_cards(std::string_view why) {
    throw Error(
        Failure::unavailable,
        fmt::format("BOINC was left running with every task, as after a restart it {}", why),
        "if a GPU driver was upgraded, reboot; then run this again. Otherwise `boinc-retime "
        "doctor` looks for the cause",
        FindingCode::restart_blocked);
}

// An environment is code, so it is used only for the user that we act as. A service gives the
// client groups that we may lack, while a client that we start ourselves has only ours anyway.
bool can_pass_for(const os::Credentials& user, ServiceKind service) {
    const os::Credentials us = os::acting_credentials();
    const auto is_ours = [&](gid_t group) {
        return group == us.group || std::ranges::count(us.groups, group) > 0;
    };
    return user.user == us.user && (os::started_as_root() || service == ServiceKind::none ||
                                    std::ranges::all_of(user.groups, is_ours));
}

// People link drivers into the data folder, and the search for them starts from there.
std::vector<std::string> with_absolute_library_path(std::vector<std::string> environment,
                                                    const os::Path& data_dir) {
    for (std::string& variable : environment) {
        std::string_view rest = variable;
        if (take_until(rest, '=') != "LD_LIBRARY_PATH" || rest.empty()) continue;
        const std::string entries = std::string{rest} + ':';
        variable = "LD_LIBRARY_PATH=";
        for (rest = entries; !rest.empty();) {
            const std::string_view entry = take_until(rest, ':');
            variable += entry.starts_with('$') ? std::string{entry} : (data_dir / entry).native();
            if (!rest.empty()) variable += ':';
        }
    }
    return environment;
}

std::vector<Card> detect_gpus(const os::Path& program, const os::Process& client,
                              const boinc::DataDirFiles& files, const os::Path& scratch) {
    // The search obeys <no_opencl>.
    std::error_code ignored;
    std::filesystem::create_symlink(files.folder / "cc_config.xml", scratch / "cc_config.xml",
                                    ignored);
    const os::Outcome outcome =
        os::run({.arguments = {program, "--detect_gpus", "--dir", scratch},
                 .environment = with_absolute_library_path(client.environment(), files.folder),
                 .kill_on_exit = true,
                 .is_untrusted = true},
                longest_detection);
    // Some drivers crash on the way out, after the file is written. The client goes by the file.
    const auto found = os::read_file(scratch / "coproc_info.xml", boinc::largest_other_file);
    if (!found || !contains(found->text, "</coprocs>")) {
        refuse_for_cards(fmt::format("might not find its cards again: `{} --detect_gpus` {}",
                                     program.native(), outcome.explanation()));
    }
    return boinc::parse_cards(found->text, found->path.native(), files.config);
}

}  // namespace

void require_same_cards(const os::Process& client, const boinc::DataDirFiles& files,
                        ServiceKind service) {
    const auto user = client.credentials();
    const auto program = client.program();
    if (std::ranges::count(files.host.cards, CardUse::used, &Card::use) == 0 || !user || !program ||
        !can_pass_for(*user, service) || !client.shares_our_root()) {
        return;
    }
    const os::ActingAs acting{*user};
    if (!os::may_run(*program)) return;
    std::optional<os::ScratchFolder> scratch;
    // A full /tmp is no reason to let a task run out of time.
    if (failure_of([&] { scratch.emplace(); })) return;
    const auto missing = boinc::cards_missing_from(
        detect_gpus(*program, client, files, scratch->path()), files.host.cards);
    if (!missing.empty()) refuse_for_cards("would no longer find " + listed(missing));
}

}  // namespace retime::client
