// The store's record of which card ran what.
#include <algorithm>

#include "queries.hpp"
#include "retime/model/url.hpp"

namespace retime::store {
namespace {

// Versions and projects come and go, so the total needs a bound of its own.
constexpr double most_runs = 10'000;

TaskRun run_in(const Statement& row) {
    const auto* const ending = std::ranges::find(outcome_names, row.bytes(11));
    return {row.bytes(0),
            row.bytes(1),
            row.bytes(2),
            parse_card_id(row.bytes(3)),
            row.bytes(4),
            Ops{row.real(5)},
            Seconds{row.real(6)},
            Seconds{row.real(7)},
            row.real(8),
            Seconds{row.real(9)},
            row.real(10) != 0,
            ending == outcome_names.end()
                ? TaskOutcome::unknown
                : static_cast<TaskOutcome>(ending - outcome_names.begin()),
            WallTime{Seconds{row.real(12)}},
            Seconds{row.real(13)}};
}

// The URL under which the project's runs were recorded before it moved to https; else its own.
std::string earlier_url(Database& database, const std::string& project) {
    for (Statement row{database, "SELECT DISTINCT project FROM runs"}; row.step();) {
        if (has_moved_to_https(row.bytes(0), project)) return row.bytes(0);
    }
    return project;
}

void follow_move_to_https(Database& database, const std::string& project) {
    if (const std::string earlier = earlier_url(database, project); earlier != project) {
        for (const std::string table : {"runs", "first_limits"}) {
            Statement{database, "UPDATE OR REPLACE " + table + " SET project = ? WHERE project = ?"}
                .with(project, earlier)
                .step();
        }
    }
}

}  // namespace

std::vector<TaskRun> Store::runs_of(const std::string& project) {
    return read([&](Database& database) {
        std::vector<TaskRun> runs;
        Statement row{
            database,
            "SELECT task, version, version_label, card, card_name, estimate, time_limit, "
            "elapsed, fraction_done, "
            "fraction_done_at, has_checkpointed, ending, seen_at, first_limit "
            "FROM runs LEFT JOIN first_limits USING (project, task) "
            "WHERE project IN (?, ?) AND estimate BETWEEN 0 AND 1e50 AND elapsed BETWEEN 0 AND "
            "1e12 ORDER BY seen_at"};
        for (row.with(project, earlier_url(database, project)); row.step();)
            runs.push_back(run_in(row));
        return runs;
    });
}

void Store::keep_runs(const std::multimap<std::string, TaskRun>& runs_by_project,
                      std::size_t most_of_a_kind) {
    if (runs_by_project.empty()) return;
    write([&](Database& database) {
        for (auto entry = runs_by_project.begin(); entry != runs_by_project.end();
             entry = runs_by_project.upper_bound(entry->first)) {
            follow_move_to_https(database, entry->first);
        }
        Statement insert{database,
                         "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"};
        Statement insert_limit{database, "INSERT OR IGNORE INTO first_limits VALUES (?, ?, ?)"};
        bool has_any_ended = false;
        Statement trim{database,
                       "DELETE FROM runs WHERE rowid IN (SELECT rowid FROM runs WHERE project = ? "
                       "AND version = ? AND card = ? "
                       "ORDER BY seen_at DESC LIMIT -1 OFFSET ?)"};
        for (const auto& [project, run] : runs_by_project) {
            const std::string card = run.card ? to_string(*run.card) : "";
            insert
                .with(project, run.task, run.version, run.version_label, card, run.card_name,
                      run.estimate.value, run.limit.count(), run.elapsed.count(), run.fraction_done,
                      run.fraction_done_at.count(), run.has_checkpointed ? 1.0 : 0.0,
                      to_string(run.outcome), run.seen.time_since_epoch().count())
                .step();
            if (run.first_limit > Seconds{}) {
                insert_limit.with(project, run.task, run.first_limit.count()).step();
            }
            if (run.outcome != TaskOutcome::running) {
                has_any_ended = true;
                trim.with(project, run.version, card, static_cast<double>(most_of_a_kind)).step();
            }
        }
        // REPLACE gives a row the highest rowid, so this drops those not seen for longest.
        Statement{database,
                  "DELETE FROM runs WHERE rowid IN (SELECT rowid FROM runs ORDER BY rowid DESC "
                  "LIMIT -1 OFFSET ?)"}
            .with(most_runs)
            .step();
        if (!has_any_ended) return;
        database.execute(
            "DELETE FROM first_limits WHERE NOT EXISTS (SELECT 1 FROM runs "
            "WHERE project = first_limits.project AND task = first_limits.task)");
    });
}

}  // namespace retime::store
