// The one path by which every edit reaches a client, running or stopped.
#pragma once

#include "preflight.hpp"

namespace retime::commands {

// What a command wants done. It is asked afresh whenever the files may have changed.
class Job {
public:
    virtual ~Job() = default;

    virtual Plan plan(const boinc::DataDirFiles& snapshot) = 0;
    virtual bool justifies_restart(const Plan& plan) = 0;

    // Whether it has something to do on idle cards first. It may look, but must not disturb them.
    virtual bool needs_idle_cards(const View&) { return false; }
    virtual void use_idle_cards() {}

    // Tasks to suspend while the running ones finish, where no good moment would come otherwise.
    virtual std::vector<TaskId> tasks_to_keep_waiting(const View&) { return {}; }
};

// Finishes any open journal, then takes the first look.
View begin(Site& site);

void transact(Site& site, View view, Job& job);

// Pauses GPU work for the length of `work`, if any is running.
void with_idle_cards(Site& site, View& view, const std::function<void()>& work);

}  // namespace retime::commands
