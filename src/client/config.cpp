// Reads and writes cc_config.xml, and gives a running client options that are not in it.
#include <fmt/core.h>

#include "files.hpp"
#include "retime/boinc/data_dir_files.hpp"
#include "retime/boinc/names.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/client/settings_file.hpp"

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

std::string text_of(const std::vector<ExcludeGpu>& rules) {
    std::string text;
    for (const ExcludeGpu& rule : rules) text += boinc::rule_text(rule) + '\n';
    return text;
}

// Puts the real file back only if it throws.
void use_temporary_config(const os::Path& data_dir, const std::string& text,
                          const std::string& extra, const std::function<void()>& use) {
    const os::Path path = data_dir / config_name;
    const os::Credentials us = os::acting_credentials();
    std::string copy = boinc::with_options(boinc::without_crashes(text), extra);
    os::Replacement temporary_config{
        path, copy += temporary_config_mark, {us.user, us.group, 0600}};
    try {
        if (os::name_exists(path)) os::rename_file(path, data_dir / original_name);
        temporary_config.commit();
        use();
    } catch (...) {
        restore_config(data_dir);
        throw;
    }
}

}  // namespace

std::string config_text(const os::Path& data_dir) {
    return settings_text(data_dir / config_name);
}

void write_config(const os::Path& data_dir, const std::string& text, const WriteHooks& hooks) {
    write_settings(data_dir / config_name, text, hooks);
}

void read_config(Rpc& rpc, const os::Process& client, const os::Path& data_dir,
                 const TemporaryConfig& temporary) {
    const std::string extra = options_from(client.arguments()) + text_of(temporary.rules);
    const std::string text = temporary.text ? *temporary.text : config_text(data_dir);
    if (extra.empty() && !temporary.text && !boinc::first_crash_in(text))
        return rpc.reread_config();
    use_temporary_config(data_dir, text, extra, [&] { rpc.reread_config(); });
    restore_config(data_dir);
}

void stage_config(const os::Path& data_dir, const std::vector<ExcludeGpu>& rules) {
    // The copy is private, and a client that could not read it would start without its options.
    const auto state = os::status_of(data_dir / "client_state.xml");
    if (!state || state->owner != os::acting_credentials().user) {
        throw Error(Failure::permission, "the client runs as another user");
    }
    restore_config(data_dir);
    use_temporary_config(data_dir, config_text(data_dir), text_of(rules), [] {});
}

void restore_config(const os::Path& data_dir) {
    const os::Path path = data_dir / config_name;
    const auto file = os::read_tail(path, temporary_config_mark.size());
    if (file && file->text != temporary_config_mark) return;
    if (os::name_exists(data_dir / original_name)) {
        os::rename_file(data_dir / original_name, path);
    } else if (file) {
        os::remove_file(path);
    }
}

}  // namespace retime::client
