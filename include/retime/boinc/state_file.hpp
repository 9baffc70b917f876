// client_state.xml, and the same records in a get_state reply.
#pragma once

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

struct ProjectRecord {
    Project project;  // without tasks
    std::vector<ResultRecord> results;
};

struct StateRecord {
    std::vector<ProjectRecord> projects;
    std::vector<Card> cards;  // each vendor's best card, repeated for its count
    Flops cpu_speed{giga};
    std::string platform;
    std::array<int, 3> client_version{};
};

// Why the client would pass this file over for the next in line, if it would.
std::optional<ParseError> reason_to_ignore(std::string_view text);

// Throws, naming `origin` and the line, if the client would misread the text.
StateRecord parse_state(std::string_view text, std::string_view origin);

// At an <app_version>.
AppVersion read_app_version(Scanner& scanner);

// Ties results to workunits and versions. Those that the client would discard go to `doomed`.
Project link_tasks(ProjectRecord record, const StateRecord& state,
                   std::vector<std::string>& would_discard);

[[noreturn]] void reject_state(std::string_view origin, const ParseError& problem);

}  // namespace retime::boinc
