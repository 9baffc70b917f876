#include "schema.hpp"

#include <fmt/format.h>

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

// Tables that an earlier release ignores, and so need no new format. This runs at every opening.
// A released table is never altered: new columns go in a new table.
constexpr const char* additions = R"(
    CREATE TABLE IF NOT EXISTS lost_journal (id INTEGER PRIMARY KEY CHECK (id = 1));
    CREATE TABLE IF NOT EXISTS rule_notes (
        rule BLOB PRIMARY KEY, added_at REAL NOT NULL, reason BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS failed_probes (
        card BLOB PRIMARY KEY, fingerprint BLOB NOT NULL, why BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS speed_notes (
        card BLOB NOT NULL, measured_at REAL NOT NULL, note BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS checkpoints (
        project BLOB NOT NULL, task BLOB NOT NULL, kind BLOB NOT NULL, saved REAL NOT NULL,
        period REAL NOT NULL, period_is_sure REAL NOT NULL);
    CREATE TABLE IF NOT EXISTS first_limits (
        project BLOB NOT NULL, task BLOB NOT NULL, first_limit REAL NOT NULL,
        PRIMARY KEY (project, task));
    CREATE TABLE IF NOT EXISTS saved_tasks (
        number INTEGER PRIMARY KEY, project BLOB NOT NULL, task BLOB NOT NULL,
        UNIQUE (project, task));
    CREATE TABLE IF NOT EXISTS events (
        time REAL NOT NULL, kind BLOB NOT NULL, severity BLOB NOT NULL, code BLOB NOT NULL,
        message BLOB NOT NULL, remedy BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS standing_events (
        time REAL NOT NULL, kind BLOB NOT NULL, severity BLOB NOT NULL, code BLOB NOT NULL,
        message BLOB NOT NULL, remedy BLOB NOT NULL, key BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS checker (
        id INTEGER PRIMARY KEY CHECK (id = 1), kind BLOB NOT NULL, period REAL NOT NULL);
)";

// SQLite opens no file that is shorter than its header says, though the first tables may be whole.
void restore_length(std::string& image) {
    const auto number_at = [&](std::size_t offset, std::size_t size) {
        std::size_t number = 0;
        for (const char byte : image.substr(std::min(offset, image.size()), size)) {
            number = number << 8U | static_cast<unsigned char>(byte);
        }
        return number;
    };
    const std::size_t page_size = number_at(16, 2);
    const std::size_t pages = std::min<std::size_t>(number_at(28, 4), 1U << 20U);
    const std::size_t length = page_size * pages;
    if (length > image.size() && length <= 64 * os::mebibyte) image.resize(length);
}

void copy_table(const std::string& table, const Database& from, Database& to) {
    Statement row{from, fmt::format("SELECT * FROM {} ORDER BY rowid", table)};
    const std::vector<char> marks(static_cast<std::size_t>(row.columns()), '?');
    Statement insert{to, fmt::format("INSERT INTO {} VALUES ({})", table, fmt::join(marks, ","))};
    to.in_transaction([&] {
        while (row.step()) insert.with_row(row).step();
    });
}

int version_of(Database& database) {
    Statement query{database, "PRAGMA user_version"};
    return query.step() ? static_cast<int>(query.real(0)) : 0;
}

void run_steps_from(int version, Database& database) {
    for (; version < current_version; ++version) {
        database.execute(steps.at(static_cast<std::size_t>(version)));
    }
    database.execute(fmt::format("PRAGMA user_version = {}", current_version));
}

}  // namespace

std::unique_ptr<Database> empty_database(const os::Path& file) {
    auto database = std::make_unique<Database>(file, Database::Mode::in_memory);
    run_steps_from(0, *database);
    database->execute(additions);
    return database;
}

void migrate(Database& database) {
    const int version = version_of(database);
    if (version <= 0) throw Damaged("it is empty, or holds something else");
    if (version > current_version) {
        throw Error(Failure::bad_input,
                    fmt::format("{} is in format {}, from a later release of boinc-retime. Nothing "
                                "was changed",
                                database.path().native(), version),
                    "install that release again, or move the file aside, which loses measured "
                    "speeds and what undo would put back");
    }
    if (version < current_version) {
        database.in_transaction([&] { run_steps_from(version, database); });
    }
    database.execute(additions);
}

std::set<std::string> salvage(std::string image, Database& database) {
    std::set<std::string> tables;
    for (Statement row{database, "SELECT name FROM sqlite_master WHERE type = 'table'"};
         row.step();) {
        tables.insert(row.bytes(0));
    }
    restore_length(image);
    Database damaged{database.path(), Database::Mode::in_memory};
    damaged.load_image(image);
    std::erase_if(tables, [&](const std::string& table) {
        return !failure_of([&] { copy_table(table, damaged, database); });
    });
    return tables;
}

}  // namespace retime::store
