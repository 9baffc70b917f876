// What `split` has decided for a host, and how far it has got. docs/split.md has the steps.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "retime/model/card.hpp"

namespace retime {

// Like cards stay together, so a client owns a kind of card. Unlike a number or a PCI address, that
// stays the same when cards are added, removed or moved.
struct CardKind {
    Vendor vendor = Vendor::nvidia;
    std::string name;
    bool operator==(const CardKind&) const = default;
};

struct ExtraClient {
    std::string name;  // of its folder: "geforce-gt-430"
    CardKind kind;
    int port = 0;
    int tasks_per_card = 0;    // 0 leaves that to the projects and the user
    bool is_verified = false;  // while it was still offline
    bool is_online = false;
    std::set<std::string> projects;  // those that it has been given, even if the user removed one
    std::set<std::string> no_new_tasks;  // the projects on which `join` has set that
    bool operator==(const ExtraClient&) const = default;
};

// An app version, as app_config.xml names it.
struct VersionName {
    std::string app;
    std::string plan_class;
    auto operator<=>(const VersionName&) const = default;
};

// The share of a card that each version's tasks take.
using GpuShares = std::map<VersionName, double>;

// By their tags in global_prefs_override.xml.
using PreferenceValues = std::map<std::string, double>;

// What we have put into the main client, each noted before it is done.
struct MainClientEdits {
    std::set<CardId> ignored;
    bool allowed_multiple_clients_before = false;
    PreferenceValues preferences_before;
    PreferenceValues preferences;
    std::map<std::string, GpuShares> shares_before;  // by project URL, as is the next
    std::set<std::string> no_new_tasks;

    // The client's process, its rules and the tasks still on the cards, when we last gave it rules
    // that drain those cards. No client says which rules it has.
    std::string drain;

    bool operator==(const MainClientEdits&) const = default;
};

struct SplitRecord {
    bool is_joining = false;
    bool cards_were_chosen = false;  // with --card, so that other kinds stay where they are
    bool preferences_are_due = false;
    int port = 0;  // these two are the main client's
    int tasks_per_card = 0;
    std::vector<ExtraClient> extras;
    MainClientEdits edits;
    bool operator==(const SplitRecord&) const = default;
};

}  // namespace retime
