// cc_config.xml, as the client reads it.
#pragma once

#include <map>
#include <set>

#include "retime/boinc/scanner.hpp"

namespace retime::boinc {

struct ProjectExclusion {
    std::string url;
    Exclusion rule;
    Span span;
};

struct ClientConfig {
    bool use_all_gpus = false;
    bool no_gpus = false;
    bool no_opencl = false;
    bool abort_jobs_on_exit = false;  // set anywhere in the file, even where it would be ignored
    Seconds start_delay{};
    std::set<std::string> forbidden;  // "vbox" for dont_use_vbox, and so on
    std::set<CardId> ignored;
    std::map<Vendor, std::set<int>> declared;  // by <coproc>, which overrides detection
    std::vector<ProjectExclusion> exclusions;
    std::optional<ParseError> problem;
    std::optional<ParseError> crash;           // the first element that can crash the client
    std::optional<std::size_t> options_start;  // offsets just inside these elements
    std::optional<std::size_t> root_start;
};

ClientConfig parse_client_config(std::string_view text);

// `text` with more elements at the head of its options, where no mistake in it can hide them.
std::string with_options(std::string_view text, std::string_view elements);

// The client uses these device numbers as indexes into an array of 64, unchecked, as it starts and
// each time that it reads the file again. No card has such a number, so they mean nothing.
std::optional<ParseError> first_crash_in(std::string_view text);
std::string without_crashes(std::string_view text);

}  // namespace retime::boinc
