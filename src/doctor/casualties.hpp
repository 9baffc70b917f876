// The tasks that have lately failed, from the queue, the client's memory and our own records.
#pragma once

#include "retime/doctor/diagnosis.hpp"

namespace retime::doctor {

enum class Cause { app, not_started, time_limit, disk_limit, memory_limit };

struct Casualty {
    std::string task;
    Cause cause = Cause::app;
    Seconds elapsed{};
    const AppVersion* version =
        nullptr;  // neither is recorded by the client, so both may be unknown
    std::optional<CardId> card;
    bool blames_kernel_image = false;  // in its own words
    std::optional<int> exit_status;    // our own records do not keep it
    std::string app;
};

// Tasks that the user or the server aborted, or whose transfers failed, are not among them.
std::vector<Casualty> casualties_of(const Case& facts, const Project& project);

}  // namespace retime::doctor
