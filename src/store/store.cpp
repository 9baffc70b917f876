#include "retime/store/store.hpp"

#include <fmt/chrono.h>

#include <algorithm>

#include "journal_codec.hpp"
#include "retime/model/error.hpp"
#include "retime/os/identity.hpp"
#include "schema.hpp"

namespace retime::store {
namespace {

constexpr std::string_view database_name = "retime.db";
constexpr std::size_t backups_kept = 5;
constexpr std::chrono::minutes success_resolution{10};

double seconds_of(WallTime time) {
    return time.time_since_epoch().count();
}

bool is_sane_rate(double rate) {
    return rate >= 1e-3 && rate <= 1e50;
}

}  // namespace

Store::Store(const os::Path& data_dir) : folder_(data_dir / "retime") {
    try {
        if (!os::read_tail(folder_ / database_name, 0)) return;
    } catch (const Error& error) {
        const bool is_owner =
            os::status_of(data_dir).value().owner == os::acting_credentials().user;
        if (error.failure() != Failure::permission || is_owner) throw;
        hidden_ = true;
        return;
    }
    database_ = std::make_unique<Database>(folder_ / database_name);
    if (schema_version(*database_) == 0) {
        database_.reset();  // a run died while creating it
    } else {
        migrate(*database_);
    }
}

Store::~Store() = default;

Database& Store::for_writing() {
    if (!database_) {
        os::make_folder(folder_);
        auto database = std::make_unique<Database>(folder_ / database_name);
        migrate(*database);
        database_ = std::move(database);
    }
    return *database_;
}

std::optional<Speed> Store::cached_speed(const std::string& cache_key) {
    if (!database_) return std::nullopt;
    Statement row{*database_,
                  "SELECT fp32, fp64, bytes_per_second, noise, share_of_peak, backend FROM speeds "
                  "WHERE fingerprint = ?"};
    if (!row.with(cache_key).step()) return std::nullopt;
    if (!is_sane_rate(row.real(0)) || !is_sane_rate(row.optional_real(1).value_or(1)) ||
        !is_sane_rate(row.optional_real(2).value_or(1))) {
        database_->reject("it holds an impossible speed");
    }
    Speed speed{Source::measured,     Flops{row.real(0)},   {},          row.optional_real(2),
                row.optional_real(3), row.optional_real(4), row.bytes(5)};
    if (const auto fp64 = row.optional_real(1)) speed.fp64 = Flops{*fp64};
    return speed;
}

void Store::cache_speed(CardId card, const std::string& cache_key, const Speed& speed,
                        WallTime now) {
    const auto fp64 = speed.fp64 ? std::optional{speed.fp64->value} : std::nullopt;
    Statement{for_writing(), "REPLACE INTO speeds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"}
        .with(to_string(card), cache_key, speed.backend, speed.fp32.value, fp64,
              speed.bytes_per_second, speed.noise, speed.share_of_peak, seconds_of(now))
        .step();
}

EditHistory Store::edit_history(std::optional<Field> only) {
    EditHistory edit_history;
    if (!database_) return edit_history;
    Statement row{*database_,
                  "SELECT project, target, original, written, written_at FROM edits WHERE field = "
                  "? ORDER BY rowid"};
    for (const Field field : {Field::bound, Field::flops, Field::dcf}) {
        if (only.value_or(field) != field) continue;
        for (row.with(to_string(field)); row.step();) {
            if (field == Field::flops && !is_sane_rate(row.real(2))) {
                database_->reject("it holds an impossible flops");
            }
            edit_history.add({field, row.bytes(0), row.bytes(1)},
                             {row.real(2), row.real(3), WallTime{Seconds{row.real(4)}}});
        }
    }
    return edit_history;
}

void Store::replace_edit_history(const EditHistory& edit_history) {
    Database& database = for_writing();
    database.in_transaction([&] {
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

std::optional<Journal> Store::open_journal() {
    if (!database_) return std::nullopt;
    Statement row{*database_, "SELECT cbor FROM journal"};
    if (!row.step()) return std::nullopt;
    auto journal = decode(row.bytes(0));
    if (!journal) database_->reject("its journal is damaged");
    return journal;
}

void Store::write_journal(const Journal& journal) {
    Statement{for_writing(), "REPLACE INTO journal VALUES (1, ?)"}.with(encode(journal)).step();
}

void Store::close_journal(std::optional<WallTime> restarted) {
    Database& database = for_writing();
    database.in_transaction([&] {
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
    if (!database_) return std::nullopt;
    Statement row{*database_, "SELECT restarted_at FROM restarts ORDER BY number DESC LIMIT 1"};
    return row.step() ? std::optional{WallTime{Seconds{row.real(0)}}} : std::nullopt;
}

// The newest row is never dropped, so its number counts those that were.
std::size_t Store::restart_count() {
    if (!database_) return 0;
    Statement row{*database_, "SELECT max(number) FROM restarts WHERE number BETWEEN 1 AND 1e15"};
    return row.step() ? static_cast<std::size_t>(row.real(0)) : 0;
}

void Store::record_success(WallTime now) {
    const auto last = last_success();
    if (last && *last <= now && now - *last < success_resolution) return;
    Statement{for_writing(), "REPLACE INTO success VALUES (1, ?)"}.with(seconds_of(now)).step();
}

std::optional<WallTime> Store::last_success() {
    if (!database_) return std::nullopt;
    Statement row{*database_,
                  "SELECT succeeded_at FROM success WHERE succeeded_at BETWEEN 0 AND 1e12"};
    return row.step() ? std::optional{WallTime{Seconds{row.real(0)}}} : std::nullopt;
}

std::vector<std::string> Store::added_rules() const {
    std::vector<std::string> rules;
    if (!database_) return rules;
    Statement row{*database_, "SELECT rule FROM rules ORDER BY position"};
    while (row.step()) rules.push_back(row.bytes(0));
    return rules;
}

void Store::replace_added_rules(const std::vector<std::string>& rules) {
    Database& database = for_writing();
    database.in_transaction([&] {
        database.execute("DELETE FROM rules");
        Statement insert{database, "INSERT INTO rules (rule) VALUES (?)"};
        for (const std::string& rule : rules) insert.with(rule).step();
    });
}

void Store::back_up(const std::string& label, std::string_view text, WallTime now) {
    os::make_folder(folder_);
    const auto milliseconds = static_cast<long long>(seconds_of(now) * 1000);
    const auto name =
        fmt::format("{}.{:%Y%m%dT%H%M%S}.{:03}Z.xml", label,
                    fmt::gmtime(std::time_t{milliseconds / 1000}), milliseconds % 1000);

    // Room is made first, for the sake of a disk that is nearly full.
    std::vector<os::Path> earlier = os::entries_of(folder_);
    std::erase_if(earlier, [&](const os::Path& path) {
        const std::string other = path.filename();
        return !other.starts_with(label + '.') || other.rfind("Z.xml") != name.rfind("Z.xml");
    });
    std::ranges::sort(earlier);
    for (std::size_t i = 0; i + backups_kept <= earlier.size(); ++i) os::remove_file(earlier[i]);

    const os::Credentials us = os::acting_credentials();
    os::Replacement{folder_ / name, text, {us.user, us.group, 0600}}.commit();
}

}  // namespace retime::store
