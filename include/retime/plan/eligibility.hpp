// Which cards an app version can use, and why not the others.
#pragma once

#include <vector>

#include "retime/model/compatibility.hpp"
#include "retime/model/finding.hpp"
#include "retime/model/host.hpp"

namespace retime::plan {

// Why the client does not give a card to a version.
enum class Obstacle { none, lesser, ignored, excluded, no_opencl, no_cuda };

// One card, for one version.
struct CardAccess {
    const Card* card = nullptr;
    Obstacle obstacle = Obstacle::none;
    CompatResult compat;

    bool is_given() const { return obstacle == Obstacle::none; }
    bool lacks_code() const { return compat.answer == Compatibility::cannot_run; }
};

// A row for each card of the vendor that `needs` names, in device order; none for CPU work.
// Without a table, whether the version has code for a card is unknown.
std::vector<CardAccess> card_access(const std::vector<Card>& cards, const Project& project,
                                    const AppVersion& version, const Resources& needs,
                                    const CompatTable& table = {});

bool is_excluded(const Project& project, const std::string& app, CardId card);

// The cards that limits must allow for: those that the version is given, and those that it will be
// given once a missing driver is back.
std::vector<CardId> eligible_cards(const std::vector<Card>& cards, const Project& project,
                                   const AppVersion& version, const Resources& resources);

// Why a task of this version, with these needs, would wait for ever, if it would.
std::optional<Finding> why_no_usable_gpu(const Host& host, const Project& project,
                                         const AppVersion& version, const Resources& needs);

// Why a version could not be given another version's tasks, if it could not.
std::optional<std::string> why_unusable(const Host& host, const Project& project,
                                        const AppVersion& version, const CompatTable& table);

}  // namespace retime::plan
