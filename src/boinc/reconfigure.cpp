#include "retime/boinc/reconfigure.hpp"

#include <fmt/core.h>

#include "retime/boinc/names.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/boinc/snapshot.hpp"

namespace retime::boinc {
namespace {

constexpr std::string_view config_name = "cc_config.xml";
constexpr std::string_view original_name = "cc_config.xml.retime-original";
constexpr std::string_view stand_in_mark = "<!-- boinc-retime's temporary copy -->\n";

// Rereading resets these, so the ones that came from the command line must be said again.
std::string options_from(const std::vector<std::string>& arguments) {
    std::string options;
    for (const std::string_view flag :
         {"allow_multiple_clients", "allow_remote_gui_rpc", "exit_after_finish",
          "exit_before_start", "exit_when_idle", "fetch_minimal_work", "no_gpus", "no_info_fetch",
          "no_priority_change", "skip_cpu_benchmarks", "suppress_net_info", "unsigned_apps_ok"}) {
        if (has_flag(arguments, flag)) options += fmt::format("<{0}>1</{0}>\n", flag);
    }
    return options;
}

std::string exclusions_for(const Wave& wave) {
    std::string rules;
    for (const Seat& seat : wave.seats) {
        for (const CardId card : wave.hidden) {
            if (card.vendor != seat.vendor) continue;
            rules += rule_text({seat.task.project, seat.app, card}) + '\n';
        }
    }
    return rules;
}

void read_stand_in(Rpc& rpc, const os::Path& folder, std::string text) {
    const os::Path path = folder / config_name;
    const os::Credentials us = os::acting_credentials();
    os::Replacement stand_in{path, text += stand_in_mark, {us.user, us.group, 0600}};
    try {
        if (os::name_exists(path)) os::rename_file(path, folder / original_name);
        stand_in.commit();
        rpc.reread_config();
    } catch (...) {
        reinstate_config(folder);
        throw;
    }
    reinstate_config(folder);
}

}  // namespace

void reload_config(Rpc& rpc, const os::Process& client, const os::Path& folder,
                   const Wave& hiding) {
    const std::string extra = options_from(client.arguments()) + exclusions_for(hiding);
    if (extra.empty()) return rpc.reread_config();
    const auto file = os::read_file(folder / config_name, largest_other_file);
    read_stand_in(rpc, folder, with_options(file ? file->text : "", extra));
}

void load_config(Rpc& rpc, const os::Process& client, const os::Path& folder,
                 std::string_view text) {
    read_stand_in(rpc, folder, with_options(text, options_from(client.arguments())));
}

void reinstate_config(const os::Path& folder) {
    const os::Path path = folder / config_name;
    const auto file = os::read_tail(path, stand_in_mark.size());
    if (file && file->text != stand_in_mark) return;
    if (os::name_exists(folder / original_name)) {
        os::rename_file(folder / original_name, path);
    } else if (file) {
        os::remove_file(path);
    }
}

}  // namespace retime::boinc
