// Resumes the tasks that we suspended, in an order that puts each back on its card.
#pragma once

#include "retime/client/client.hpp"
#include "retime/model/event.hpp"
#include "retime/os/clock.hpp"

namespace retime::restart {

inline constexpr const char* after_a_card_change =
    "most apps carry on; `sudo boinc-retime status` shows which tasks are running";

// The tasks that must be suspended for the journal's order and snoozes to take effect before the
// client starts anything of its own accord. Never one that is suspended already.
std::vector<TaskId> tasks_to_suspend(const Host& host, const Journal& journal);

// The held projects that need not be suspended, if the client starts with these rules. Their first
// tasks then run a second sooner.
struct HeadStart {
    std::set<std::string> projects;
    std::set<ExcludeGpu> rules;
};
HeadStart head_start(const Journal& journal);

// Takes the journal's steps one by one, then resumes every other task that we suspended. Returns
// once that would outlast a power cut.
void resume_on_gpus(client::Client& client, os::Clock& clock, Events& events,
                    const Journal& journal, Findings& findings,
                    std::optional<std::set<ExcludeGpu>> rules_in_force = {});

}  // namespace retime::restart
