// One client's part in `--all`.
#pragma once

#include "retime/boinc/discovery.hpp"
#include "retime/commands/commands.hpp"

namespace retime::commands {

struct Share {
    Options options;
    report::Report report;
};

// One for each of the census's folders.
std::vector<Share> shares_of(const boinc::Census& census, const Options& options,
                             const report::Report& blank);

// Tells of the clients that are in none of them.
Findings strays_of(const boinc::Census& census);

// So that one client's failure does not stop the others' work.
template <class Work>
std::optional<Error> failure_of(const Work& work) {
    try {
        work();
        return std::nullopt;
    } catch (const Error& error) {
        return error;
    } catch (const std::exception& error) {
        return Error(Failure::bug, std::string{"internal error: "} + error.what(),
                     "please report this");
    }
}

}  // namespace retime::commands
