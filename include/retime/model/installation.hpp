// What is on disk of each app version, and what that means for each card.
#pragma once

#include <map>

#include "retime/model/card.hpp"
#include "retime/model/gpu_code.hpp"

namespace retime {

struct VersionId {
    std::string project;
    std::string key;
    auto operator<=>(const VersionId&) const = default;
};

struct Installation {
    std::vector<std::string> lacking;  // clauses: "libcufft.so is missing"
    std::vector<GpuCode> code;         // of a version for NVIDIA's cards; the main program first
};

using Installations = std::map<VersionId, Installation>;

struct CardFit {
    std::string project;
    std::string project_name;
    std::string version;  // its label
    CardId card;
    Verdict verdict;
};

}  // namespace retime
