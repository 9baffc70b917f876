// client_state.xml, and the same records in a get_state reply.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retime/boinc/scanner.hpp"
#include "retime/model/host.hpp"

namespace retime::boinc {

inline constexpr std::size_t most_tasks = 500'000;

// A task before it is tied to its workunit and version.
struct ResultRecord {
    Task task;
    std::string workunit;
    std::string platform;
    std::string plan_class;
    int version = 0;
};

struct AppRecord {
    std::string name;
    bool non_cpu_intensive = false;
    bool sporadic = false;  // the client reads this from its state file, but never writes it there
};

struct ProjectRecord {
    Project project;                   // without tasks
    std::deque<ResultRecord> results;  // large, so growing a vector of them is slow
    std::vector<AppRecord> apps;
    bool non_cpu_intensive = false;
};

struct StateRecord {
    std::vector<ProjectRecord> projects;
    std::vector<Card> cards;  // each vendor's best card, repeated for its count
    Flops cpu_speed{giga};
    std::string platform;
    ClientVersion client_version{};
};

// Why the client would pass this file over for the next in line, if it would.
std::optional<ParseError> reason_to_ignore(std::string_view text);

// Throws, naming `origin` and the line, if the client would misread the text.
StateRecord parse_state(std::string_view text, std::string_view origin);

// At an <app>, and at an <app_version>.
AppRecord read_app(Scanner& scanner);
AppVersion read_app_version(Scanner& scanner);

// Ties results to workunits and versions. Those that the client would discard are
// added to `would_discard`.
Project link_tasks(ProjectRecord record, const StateRecord& state,
                   std::vector<std::string>& would_discard);

[[noreturn]] void reject_state(std::string_view origin, const ParseError& problem,
                               const std::optional<std::string>& remedy = {});

}  // namespace retime::boinc
