#include "retime/client/reconfigure.hpp"

#include <fmt/core.h>

#include "files.hpp"
#include "retime/boinc/data_dir_files.hpp"
#include "retime/boinc/names.hpp"
#include "retime/boinc/rules.hpp"

namespace retime::client {
namespace {

constexpr std::string_view config_name = "cc_config.xml";
constexpr std::string_view original_name = "cc_config.xml.retime-original";
constexpr std::string_view temporary_config_mark = "<!-- boinc-retime's temporary copy -->\n";

// Rereading resets these, so the ones that came from the command line must be said again.
std::string options_from(const std::vector<std::string>& arguments) {
    std::string options;
    for (const std::string_view flag :
         {"allow_multiple_clients", "allow_remote_gui_rpc", "exit_after_finish",
          "exit_before_start", "exit_when_idle", "fetch_minimal_work", "no_gpus", "no_info_fetch",
          "no_priority_change", "skip_cpu_benchmarks", "suppress_net_info", "unsigned_apps_ok"}) {
        if (boinc::has_flag(arguments, flag)) options += fmt::format("<{0}>1</{0}>\n", flag);
    }
    return options;
}

void read_temporary_config(Rpc& rpc, const os::Path& folder, std::string text) {
    const os::Path path = folder / config_name;
    const os::Credentials us = os::acting_credentials();
    os::Replacement temporary_config{
        path, text += temporary_config_mark, {us.user, us.group, 0600}};
    try {
        if (os::name_exists(path)) os::rename_file(path, folder / original_name);
        temporary_config.commit();
        rpc.reread_config();
    } catch (...) {
        restore_config(folder);
        throw;
    }
    restore_config(folder);
}

}  // namespace

void read_config(Rpc& rpc, const os::Process& client, const os::Path& folder,
                 const TemporaryConfig& temporary) {
    std::string extra = options_from(client.arguments());
    for (const ExcludeGpu& rule : temporary.rules) extra += boinc::rule_text(rule) + '\n';
    if (extra.empty() && !temporary.text) return rpc.reread_config();
    read_temporary_config(
        rpc, folder,
        boinc::with_options(temporary.text ? *temporary.text : config_text(folder), extra));
}

void restore_config(const os::Path& folder) {
    const os::Path path = folder / config_name;
    const auto file = os::read_tail(path, temporary_config_mark.size());
    if (file && file->text != temporary_config_mark) return;
    if (os::name_exists(folder / original_name)) {
        os::rename_file(folder / original_name, path);
    } else if (file) {
        os::remove_file(path);
    }
}

}  // namespace retime::client
