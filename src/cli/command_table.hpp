// Every command: its name, what its help says, and its options.
#pragma once

#include <CLI/App.hpp>
#include <span>

#include "retime/commands/commands.hpp"

namespace retime::cli {

struct CommandRow {
    std::string_view name;
    std::string_view summary;
    commands::Command run = nullptr;  // none where it is not run once for each client

    // Every command accepts every shared option and setting, so that scripts can share one list.
    // Its help has those named here, beside --data-dir, --config and --json.
    std::string_view affected_by;

    std::string_view example_purpose;
    std::string_view example;  // what follows "sudo boinc-retime"
    void (*add_own_options)(CLI::App&, commands::Options&) = nullptr;
};

std::span<const CommandRow> all_commands();

}  // namespace retime::cli
