// Which client gets which card, and whether the main client can spare one yet. No I/O.
#pragma once

#include "retime/model/compatibility.hpp"
#include "retime/model/edit_history.hpp"
#include "retime/model/plan.hpp"
#include "retime/model/split.hpp"

namespace retime::plan {

inline constexpr int most_tasks_per_card = 16;

struct SplitRequest {
    std::vector<CardId> cards;  // empty for every kind but the fastest
    std::map<CardId, int> tasks_per_card;
};

// Of `cards`, those of this kind, with any second numbers that BOINC has for them.
std::set<CardId> cards_of_kind(const CardKind& kind, const std::vector<Card>& cards);

// The kinds among `cards`, fastest first.
std::vector<CardKind> kinds_of_card(const std::vector<Card>& cards, const Speeds& speeds);

// `record` with the extra clients and the counts that the request adds. New clients have no port
// yet. `cards` are those that the user lets BOINC use. The main client keeps its queue, so unless
// it has to, it keeps none of the `failing` cards. Throws if the request cannot be met.
SplitRecord plan_split(SplitRecord record, const SplitRequest& request,
                       const std::vector<Card>& cards, const Speeds& speeds,
                       const std::set<CardId>& failing);

// The cards as a client would use them if it ignored just these.
std::vector<Card> ignoring(std::vector<Card> cards, const std::set<CardId>& ignored);

// Those that the host uses now, and would not if its cards were as in `remaining`.
std::set<CardId> cards_given_up(const Host& host, const std::vector<Card>& remaining);

struct QueueObstacle {
    std::set<std::string> projects;    // by URL; these must stop sending work
    std::vector<std::string> reasons;  // one for each task
};

// The tasks of `host` that would fail, wait for ever or be late if its cards were as in
// `remaining`.
QueueObstacle obstacle_in_queue(const Host& host, const std::vector<Card>& remaining,
                                const Speeds& speeds, const EditHistory& edit_history,
                                const CompatTable& compat, WallTime now);

// Rules that keep new tasks off the cards that `remaining` lacks. An app that has no other card
// gets none, as the client would hold that against the app until its next start.
std::vector<ExcludeGpu> drain_rules(const Host& host, const std::vector<Card>& remaining);

// The shares that give each of this vendor's cards so many tasks. A version that needs several
// cards is left as it is.
GpuShares shares_for(const Project& project, const std::set<Vendor>& vendors, int tasks_per_card);

// Each client budgets its CPUs as if it were alone, and takes the others' GPU tasks for the user's
// own load. `others` has the CPUs that each of their running tasks asks for.
PreferenceValues adjusted_preferences(const PreferenceValues& before, int cpus,
                                      const std::vector<double>& others, bool runs_cpu_work);

// That list, for a client that has these cards of the host.
std::vector<double> cpus_of_gpu_tasks(const Host& host, const std::set<CardId>& cards,
                                      int tasks_per_card);

}  // namespace retime::plan
