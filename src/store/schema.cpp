#include "schema.hpp"

#include <fmt/core.h>

#include <array>

namespace retime::store {
namespace {

// Step N takes version N to N + 1. A released step is never edited.
constexpr std::array steps{R"(
    CREATE TABLE speeds (
        card BLOB PRIMARY KEY, fingerprint BLOB NOT NULL, backend BLOB NOT NULL,
        fp32 REAL NOT NULL, fp64 REAL, bytes_per_second REAL, noise REAL, share_of_peak REAL,
        measured_at REAL NOT NULL);
    CREATE TABLE edits (
        field BLOB NOT NULL, project BLOB NOT NULL, target BLOB NOT NULL,
        original REAL NOT NULL, written REAL NOT NULL, written_at REAL NOT NULL);
    CREATE INDEX edits_by_field ON edits (field);
    CREATE TABLE journal (id INTEGER PRIMARY KEY CHECK (id = 1), cbor BLOB NOT NULL);
    CREATE TABLE restarts (number INTEGER PRIMARY KEY, restarted_at REAL NOT NULL);
    CREATE TABLE success (id INTEGER PRIMARY KEY CHECK (id = 1), succeeded_at REAL NOT NULL);
    CREATE TABLE rules (position INTEGER PRIMARY KEY, rule BLOB NOT NULL);
    CREATE TABLE runs (
        project BLOB NOT NULL, task BLOB NOT NULL, version BLOB NOT NULL,
        version_label BLOB NOT NULL, card BLOB NOT NULL, card_name BLOB NOT NULL,
        estimate REAL NOT NULL, time_limit REAL NOT NULL, elapsed REAL NOT NULL,
        fraction_done REAL NOT NULL, fraction_done_at REAL NOT NULL,
        has_checkpointed REAL NOT NULL, ending BLOB NOT NULL, seen_at REAL NOT NULL,
        UNIQUE (project, task));
)"};

constexpr int current_version = steps.size();

}  // namespace

int schema_version(Database& database) {
    Statement query{database, "PRAGMA user_version"};
    const int version = query.step() ? static_cast<int>(query.real(0)) : 0;
    if (version < 0 || version > current_version) {
        database.reject(
            fmt::format("its format, {}, is from a later release of boinc-retime", version));
    }
    return version;
}

void migrate(Database& database) {
    if (schema_version(database) == current_version) return;
    database.in_transaction([&] {
        for (int version = schema_version(database); version < current_version; ++version) {
            database.execute(steps.at(static_cast<std::size_t>(version)));
        }
        database.execute(fmt::format("PRAGMA user_version = {}", current_version));
    });
}

}  // namespace retime::store
