// The one set of checks behind doctor, status, the monitors and watch. This gathers the facts, and
// the doctor module judges them.
#pragma once

#include "retime/commands/apply.hpp"
#include "retime/doctor/diagnosis.hpp"

namespace retime::commands {

// What fix would go by, for a command that edits nothing.
Plan plan_without_edits(DataDir& dir, const Host& host);

// Enough for every diagnosis that needs no more questions to the client or the drivers.
doctor::DoctorInput facts_in_the_files(DataDir& dir, const client::ClientState& state,
                                       CompatTable compat);

// Keeps the facts that are slow to gather, so a watcher has one for all its passes.
class Checks {
public:
    // `report` has the plan. Its findings are explained, and the rest are added to the folder's.
    // Monitors call this every minute, so it loads no driver.
    doctor::Diagnosis run(DataDir& dir, const client::ClientState& state, report::Report& report);

    // Also compares the cards with those that a shell sees, and that a new client would find.
    doctor::Diagnosis run_for_doctor(DataDir& dir, const client::ClientState& state,
                                     report::Report& report, doctor::ShellGpus shell);

    // For the end of a pass, after any rescue. With --apply it adds the urgent rules. It throws
    // nothing, as a failure is only a finding, and it may bring the next pass forward.
    void run_for_watcher(DataDir& dir, ApplyResult& pass, report::Report& report);

private:
    enum class Caller { status, doctor, watcher };

    void gather_slow_facts(DataDir& dir, const client::ClientState& state);
    std::optional<doctor::RestartObstacle> try_restart(client::Client& client,
                                                       const client::ClientState& state) const;
    void ask_client(DataDir& dir, const client::ClientState& state, doctor::DoctorInput& input);

    Caller caller_ = Caller::status;
    doctor::ShellGpus shell_;
    bool is_in_a_hurry_ = false;  // a rescue is near, so the slow facts stay as they are
    std::string gathered_for_;    // the process and the versions that they are about
    Seconds gathered_at_{};
    CompatTable compat_;
    std::optional<doctor::RestartObstacle> restart_obstacle_;
    WallTime config_read_at_{};
};

}  // namespace retime::commands
