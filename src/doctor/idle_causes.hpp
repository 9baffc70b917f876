// Why a card that the client uses runs nothing. The causes follow the client's own steps: it may
// have paused all work, it may pass over each waiting task, or it may get no tasks.
#pragma once

#include "checks.hpp"
#include "retime/boinc/work_supply.hpp"

namespace retime::doctor {

// What the user chose is only information.
struct IdleCause {
    std::string text;  // a clause
    std::string remedy;
    Severity severity = Severity::info;
    bool operator==(const IdleCause&) const = default;
};

// What the running tasks take.
struct Load {
    std::set<CardId> busy_cards;
    std::map<std::string, int> of_project;
    std::map<std::pair<std::string, std::string>, int> of_app;
    double cpus_ahead = 0;  // of GPU tasks, and of the urgent CPU tasks that outrank them
    std::map<TaskId, const client::ActiveTask*> active;
    bool is_known = true;  // not while a task runs that the state file does not have yet
};

// One idle card, and one project that might give it work.
struct IdleCard {
    const DoctorInput& input;
    const Load& load;
    const boinc::WorkSupply& supply;
    const Card& card;
    const Project& project;
    const boinc::ProjectSupply& project_supply;
};

// As check_suspend_processing has it.
std::optional<IdleCause> pause_of_all_cards(const DoctorInput& input);

// As RESULT::runnable and enforce_run_list have it. Nothing, if the task could start now.
std::optional<IdleCause> why_task_waits(const IdleCard& idle, const Task& task,
                                        const client::ActiveTask* active);

// As work fetch has it. Nothing, if the client is about to ask for tasks, or the project is one
// for other processors.
std::optional<IdleCause> why_no_tasks_come(const IdleCard& idle);

// These stop both the tasks that are here and the coming of more.
std::optional<IdleCause> why_app_cannot_use_card(const IdleCard& idle, const AppVersion& version,
                                                 const Resources& needs);
IdleCause suspended_project(const IdleCard& idle);
IdleCause suspended_task(const IdleCard& idle, const Task& task);
IdleCause suspended_network(const DoctorInput& input);
IdleCause stuck_transfers(const DoctorInput& input, std::string text);

}  // namespace retime::doctor
