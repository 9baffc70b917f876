#include <fmt/chrono.h>

#include <algorithm>

#include "journal_codec.hpp"
#include "queries.hpp"

namespace retime::store {
namespace {

constexpr std::size_t backups_kept = 5;
constexpr std::chrono::minutes success_resolution{10};

double seconds_of(WallTime time) {
    return time.time_since_epoch().count();
}

bool is_sane_rate(double rate) {
    return rate >= 1e-3 && rate <= 1e50;
}

std::optional<WallTime> time_from(Database& database, const char* query) {
    Statement row{database, query};
    return row.step() ? std::optional{WallTime{Seconds{row.real(0)}}} : std::nullopt;
}

}  // namespace

std::optional<Speed> Store::cached_speed(const std::string& cache_key) {
    return read([&](Database& database) -> std::optional<Speed> {
        Statement row{database,
                      "SELECT fp32, fp64, bytes_per_second, noise, share_of_peak, backend "
                      "FROM speeds WHERE fingerprint = ?"};
        // An impossible speed is as good as none: the card is measured again.
        if (!row.with(cache_key).step() || !is_sane_rate(row.real(0)) ||
            !is_sane_rate(row.optional_real(1).value_or(1)) ||
            !is_sane_rate(row.optional_real(2).value_or(1))) {
            return std::nullopt;
        }
        Speed speed{Source::measured,     Flops{row.real(0)},   {},          row.optional_real(2),
                    row.optional_real(3), row.optional_real(4), row.bytes(5)};
        if (const auto fp64 = row.optional_real(1)) speed.fp64 = Flops{*fp64};

        // Release 0.1.0 replaces a speed and leaves its notes, so the time must match too.
        Statement note{database,
                       "SELECT note FROM speed_notes JOIN speeds USING (card, measured_at) "
                       "WHERE fingerprint = ? ORDER BY speed_notes.rowid"};
        for (note.with(cache_key); note.step();) speed.probe_notes.push_back(note.bytes(0));
        return speed;
    });
}

void Store::cache_speed(const std::string& card, const std::string& cache_key, const Speed& speed,
                        WallTime now) {
    const auto fp64 = speed.fp64 ? std::optional{speed.fp64->value} : std::nullopt;
    write([&](Database& database) {
        Statement{database, "REPLACE INTO speeds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"}
            .with(card, cache_key, speed.backend, speed.fp32.value, fp64, speed.bytes_per_second,
                  speed.noise, speed.share_of_peak, seconds_of(now))
            .step();
        Statement{database, "DELETE FROM speed_notes WHERE card = ?"}.with(card).step();
        Statement insert{database, "INSERT INTO speed_notes VALUES (?, ?, ?)"};
        for (const std::string& note : speed.probe_notes) {
            insert.with(card, seconds_of(now), note).step();
        }
    });
}

EditHistory edits_in(Database& database, std::optional<Field> only) {
    EditHistory history;
    Statement row{database,
                  "SELECT project, target, original, written, written_at FROM edits "
                  "WHERE field = ? ORDER BY rowid"};
    for (const Field field : {Field::bound, Field::flops, Field::dcf}) {
        if (only.value_or(field) != field) continue;
        for (row.with(to_string(field)); row.step();) {
            if (field == Field::flops && !is_sane_rate(row.real(2))) {
                throw Damaged("it holds an impossible flops");
            }
            history.add({field, row.bytes(0), row.bytes(1)},
                        {row.real(2), row.real(3), WallTime{Seconds{row.real(4)}}});
        }
    }
    return history;
}

std::optional<std::string> Store::failed_probe(const std::string& cache_key) {
    return read([&](Database& database) {
        Statement row{database, "SELECT why FROM failed_probes WHERE fingerprint = ?"};
        return row.with(cache_key).step() ? std::optional{row.bytes(0)} : std::nullopt;
    });
}

void Store::record_failed_probe(const std::string& card, const std::string& cache_key,
                                const std::string& why) {
    if (failed_probe(cache_key) == why) return;
    write([&](Database& database) {
        Statement{database, "REPLACE INTO failed_probes VALUES (?, ?, ?)"}
            .with(card, cache_key, why)
            .step();
    });
}

EditHistory Store::edit_history(std::optional<Field> only) {
    return read([&](Database& database) { return edits_in(database, only); });
}

void Store::replace_edit_history(const EditHistory& edit_history) {
    write([&](Database& database) {
        database.execute("DELETE FROM edits");
        Statement insert{database, "INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?)"};
        for (const auto& [id, edit] : edit_history.edits()) {
            insert
                .with(to_string(id.field), id.project, id.target, edit.original, edit.written,
                      seconds_of(edit.at))
                .step();
        }
    });
}

CheckpointRecords Store::checkpoints() {
    return read([](Database& database) {
        CheckpointRecords records;
        Statement row{database,
                      "SELECT project, task, kind, saved, period, period_is_sure FROM checkpoints"};
        while (row.step()) {
            CheckpointRecord& record = records[{row.bytes(0), row.bytes(1)}];
            record = {row.bytes(2), Seconds{row.real(3)}, {}, row.real(5) > 0};
            if (const double period = row.real(4); period > 0) record.period = Seconds{period};
        }
        return records;
    });
}

void Store::replace_checkpoints(const CheckpointRecords& records) {
    write([&](Database& database) {
        database.execute("DELETE FROM checkpoints");
        Statement insert{database, "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)"};
        for (const auto& [task, record] : records) {
            insert
                .with(task.project, task.name, record.kind, record.saved.count(),
                      record.period.value_or(Seconds{}).count(), record.period_is_sure ? 1.0 : 0.0)
                .step();
        }
    });
}

std::optional<Journal> journal_in(Database& database) {
    Statement row{database, "SELECT cbor FROM journal"};
    if (!row.step()) return std::nullopt;
    auto journal = decode(row.bytes(0));
    if (!journal) throw Damaged("its journal cannot be decoded");
    return journal;
}

std::optional<Journal> Store::open_journal() {
    return read(journal_in);
}

void Store::write_journal(const Journal& journal) {
    write([&](Database& database) {
        Statement{database, "REPLACE INTO journal VALUES (1, ?)"}.with(encode(journal)).step();
    });
}

void Store::close_journal(std::optional<WallTime> restarted) {
    write([&](Database& database) {
        database.execute("DELETE FROM journal");
        if (!restarted) return;
        Statement{database, "INSERT INTO restarts (restarted_at) VALUES (?)"}
            .with(seconds_of(*restarted))
            .step();
        database.execute(
            "DELETE FROM restarts WHERE number <= (SELECT max(number) - 1000 FROM restarts)");
    });
}

std::optional<WallTime> Store::last_restart() {
    return read([](Database& database) {
        return time_from(database,
                         "SELECT restarted_at FROM restarts ORDER BY number DESC LIMIT 1");
    });
}

// The newest row is never dropped, so its number counts those that were.
std::size_t Store::restart_count() {
    return read([](Database& database) {
        Statement row{database, "SELECT max(number) FROM restarts WHERE number BETWEEN 1 AND 1e15"};
        return static_cast<std::size_t>(row.step() ? row.real(0) : 0);
    });
}

void Store::record_success(WallTime now) {
    const auto last = last_success();
    if (last && *last <= now && now - *last < success_resolution) return;
    write([&](Database& database) {
        Statement{database, "REPLACE INTO success VALUES (1, ?)"}.with(seconds_of(now)).step();
    });
}

std::optional<WallTime> Store::last_success() {
    return read([](Database& database) {
        return time_from(database,
                         "SELECT succeeded_at FROM success WHERE succeeded_at BETWEEN 0 AND 1e12");
    });
}

std::vector<std::string> Store::added_rules() {
    return read([](Database& database) {
        std::vector<std::string> rules;
        Statement row{database, "SELECT rule FROM rules ORDER BY position"};
        while (row.step()) rules.push_back(row.bytes(0));
        return rules;
    });
}

void Store::replace_added_rules(const std::vector<std::string>& rules) {
    write([&](Database& database) {
        database.execute("DELETE FROM rules");
        Statement insert{database, "INSERT INTO rules (rule) VALUES (?)"};
        for (const std::string& rule : rules) insert.with(rule).step();
    });
}

std::map<std::string, RuleNote> Store::rule_notes() {
    return read([](Database& database) {
        std::map<std::string, RuleNote> notes;
        Statement row{database, "SELECT rule, added_at, reason FROM rule_notes"};
        while (row.step()) notes[row.bytes(0)] = {WallTime{Seconds{row.real(1)}}, row.bytes(2)};
        return notes;
    });
}

void Store::note_rule(const std::string& rule, const RuleNote& note) {
    write([&](Database& database) {
        Statement{database, "REPLACE INTO rule_notes VALUES (?, ?, ?)"}
            .with(rule, seconds_of(note.added), note.reason)
            .step();
    });
}

void Store::back_up(const std::string& label, std::string_view text, WallTime now) {
    if (access_ == Access::read_only) return;
    const os::Path folder = file_.parent_path();
    os::make_folder(folder);
    const auto milliseconds = static_cast<long long>(seconds_of(now) * 1000);
    const auto name =
        fmt::format("{}.{:%Y%m%dT%H%M%S}.{:03}Z.xml", label,
                    fmt::gmtime(std::time_t{milliseconds / 1000}), milliseconds % 1000);

    // Room is made first, for the sake of a disk that is nearly full.
    std::vector<os::Path> earlier = os::entries_of(folder);
    std::erase_if(earlier, [&](const os::Path& path) {
        const std::string other = path.filename();
        return !other.starts_with(label + '.') || other.rfind("Z.xml") != name.rfind("Z.xml");
    });
    std::ranges::sort(earlier);
    for (std::size_t i = 0; i + backups_kept <= earlier.size(); ++i) os::remove_file(earlier[i]);

    os::write_private_file(folder / name, text);
}

}  // namespace retime::store
