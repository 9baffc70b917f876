// Feeds one input to every reader of the client's files. A state file that reads must also plan,
// splice and read back.
#include <cstdint>
#include <cstdlib>

#include "retime/boinc/app_config.hpp"
#include "retime/boinc/app_info.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/boinc/job_log.hpp"
#include "retime/boinc/rewrite.hpp"
#include "retime/boinc/state_file.hpp"
#include "retime/model/error.hpp"
#include "retime/plan/planner.hpp"

namespace {

using namespace retime;

void fix(std::string_view text) {
    if (boinc::reason_to_ignore(text)) return;
    boinc::DataDirFiles snapshot{.editable = {{.text = std::string{text}}}};
    snapshot.host = {
        {{{Vendor::nvidia, 0}, "fast", Flops{9e11}}, {{Vendor::nvidia, 1}, "slow", Flops{1e11}}},
        boinc::load_projects({}, snapshot.editable)};
    Speeds speeds;
    for (const Card& card : snapshot.host.cards) speeds[card.id] = nominal_speed(card, "");
    boinc::Edits edits{plan::make_plan(snapshot.host, speeds, {}, {}, {}).changes};
    const auto fails = [&](auto rewrite) {
        try {
            rewrite(snapshot, edits);
            return false;
        } catch (const Error&) {
            return true;
        }
    };
    if (fails(boinc::check_rewrite) != fails(boinc::rewrite)) std::abort();
    for (const Project& project : snapshot.host.projects) {
        for (const Task& task : project.tasks) edits.suspend.insert({project.url, task.name});
    }
    boinc::rewrite(snapshot, edits);
}

template <class Reader>
void only_bad_input_may_fail(Reader read) {
    try {
        read();
    } catch (const Error& error) {
        if (error.failure() != Failure::bad_input) throw;
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text{reinterpret_cast<const char*>(data), size};
    only_bad_input_may_fail([&] { fix(text); });
    only_bad_input_may_fail(
        [&] { boinc::parse_cards(text, "", boinc::parse_client_config(text)); });
    boinc::parse_app_info(text, [](const std::string&) { return true; });
    Project project{.versions = std::vector<AppVersion>(1)};
    boinc::apply_app_config(text, project);
    boinc::parse_job_log(text, 50);
    return 0;
}
