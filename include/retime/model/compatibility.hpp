// Whether each installed app version can run on each card.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "retime/model/card.hpp"

namespace retime {

enum class Compatibility { runs, cannot_run, unknown };

struct CompatResult {
    Compatibility answer = Compatibility::unknown;
    std::string evidence;  // a clause: "it holds machine code for 6.1 and 7.5, and no PTX"
};

struct VersionCompat {
    std::string project;
    std::string project_name;
    std::string key;
    std::string label;
    std::vector<std::string> missing;      // clauses: "libcufft.so is missing"
    std::map<CardId, CompatResult> cards;  // all of its vendor's; none for a CPU version
};

// A row for every version of every project.
using CompatTable = std::vector<VersionCompat>;

}  // namespace retime
