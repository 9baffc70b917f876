// The tasks that have lately failed, from the queue, the client's memory and our own records.
#pragma once

#include <functional>

#include "retime/doctor/diagnosis.hpp"

namespace retime::doctor {

enum class FailureKind { app, not_started, hung_at_exit, time_limit, disk_limit, memory_limit };

struct FailedTask {
    std::string task;
    FailureKind kind = FailureKind::app;
    Seconds elapsed{};
    // The client records neither of these two, so both may be unknown.
    const AppVersion* version = nullptr;
    std::optional<CardId> card;
    bool blames_kernel_image = false;  // in its own words
    std::optional<int> exit_status;    // our own records do not keep it
    std::string app;
    WallTime ended{};
};

// Tasks that the user or the server aborted, or whose transfers failed, are not among them.
std::vector<FailedTask> find_failed_tasks(const DoctorInput& input, const Project& project);

// The card that a finished task's output names, among those in use for its version.
std::optional<CardId> card_named_by(const boinc::DataDirFiles& files, const Project& project,
                                    const Task& task);

// When the project's successful tasks ended, of those that `is_counted` accepts by name. The job
// log has them all, where our own records have only those that we saw run.
std::vector<WallTime> successes_of(const DoctorInput& input, const Project& project,
                                   const std::function<bool(const std::string&)>& is_counted);

// "t1: exit 1 after 90 s".
std::string failure_text(const FailedTask& failed);

// Failures stay on record for a week, but after this they are only information.
inline constexpr Seconds failure_is_news = std::chrono::hours{24};

// Reports the cards on which this version keeps failing, and returns them, each with its
// finding's severity.
std::map<CardId, Severity> check_failing_cards(const DoctorInput& input, const Project& project,
                                               const AppVersion& version,
                                               const std::vector<FailedTask>& failed_tasks,
                                               Diagnosis& diagnosis);

}  // namespace retime::doctor
