#include "database.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace retime::store {

Database::Database(os::Path path, Mode mode) : path_(std::move(path)), mode_(mode) {
    sqlite3* connection = nullptr;
    const int opened = sqlite3_open_v2(
        is_in_memory() ? ":memory:" : path_.c_str(), &connection,
        mode == Mode::read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE, nullptr);
    connection_.reset(connection);
    check(opened);
    // Anything that runs as the folder's owner could have written this file.
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    for (const int feature : {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW,
                              SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
        sqlite3_db_config(connection, feature, 0, nullptr);
    }
    sqlite3_busy_timeout(connection, 10'000);
    // The journal must survive a power cut, and must not leave the client's environment behind.
    execute(
        "PRAGMA cell_size_check = ON; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; "
        "PRAGMA temp_store = MEMORY");
}

void Database::execute(const std::string& sql) {
    check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::copy_from(const Database& other) {
    sqlite3_backup* const backup =
        sqlite3_backup_init(connection_.get(), "main", other.connection_.get(), "main");
    const int copied = backup ? sqlite3_backup_step(backup, -1) : SQLITE_NOMEM;
    sqlite3_backup_finish(backup);
    check(copied);
}

std::string Database::image() const {
    sqlite3_int64 size = 0;
    const std::unique_ptr<void, void (*)(void*)> bytes{
        sqlite3_serialize(connection_.get(), "main", &size, 0), sqlite3_free};
    if (!bytes) check(SQLITE_NOMEM);
    return {static_cast<const char*>(bytes.get()), static_cast<std::size_t>(size)};
}

void Database::load_image(std::string_view bytes) {
    auto* const copy = static_cast<unsigned char*>(sqlite3_malloc64(bytes.size() + 1));
    if (!copy) check(SQLITE_NOMEM);
    std::ranges::copy(bytes, copy);
    const auto size = static_cast<sqlite3_int64>(bytes.size());
    check(sqlite3_deserialize(connection_.get(), "main", copy, size, size,
                              SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_READONLY));
}

void Database::check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
    const char* const cause = sqlite3_errmsg(connection_.get());
    const auto message = fmt::format("cannot use {}: {}", path_.native(), cause);
    if (sqlite3_extended_errcode(connection_.get()) == SQLITE_READONLY_ROLLBACK) {
        throw Unfinished(Failure::deferred, message);
    }
    switch (result) {
        case SQLITE_ERROR:
        case SQLITE_CONSTRAINT:
        case SQLITE_CORRUPT:
        case SQLITE_NOTADB: throw Damaged(cause);
        case SQLITE_BUSY: throw Error(Failure::deferred, message);
        case SQLITE_PERM:
        case SQLITE_READONLY:
            throw Error(Failure::permission, message, "it must belong to the data folder's owner");
        default: throw Error(Failure::io, message);
    }
}

Statement::Statement(const Database& database, const std::string& sql) : database_(database) {
    sqlite3_stmt* statement = nullptr;
    database.check(
        sqlite3_prepare_v2(database.connection_.get(), sql.c_str(), -1, &statement, nullptr));
    statement_.reset(statement);
}

Statement& Statement::with_row(const Statement& row) {
    sqlite3_reset(statement_.get());
    for (int column = 0; column < row.columns(); ++column) {
        database_.check(sqlite3_bind_value(statement_.get(), column + 1,
                                           sqlite3_column_value(row.statement_.get(), column)));
    }
    return *this;
}

bool Statement::step() {
    const int result = sqlite3_step(statement_.get());
    database_.check(result);
    return result == SQLITE_ROW;
}

// As a blob: names are bytes, and need not be UTF-8.
void Statement::bind(int position, std::string_view bytes) {
    database_.check(sqlite3_bind_blob64(statement_.get(), position,
                                        bytes.empty() ? "" : bytes.data(), bytes.size(),
                                        SQLITE_TRANSIENT));
}

void Statement::bind(int position, std::optional<double> real) {
    database_.check(real ? sqlite3_bind_double(statement_.get(), position, *real)
                         : sqlite3_bind_null(statement_.get(), position));
}

std::string Statement::bytes(int column) const {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    return data
               ? std::string(
                     data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column)))
               : "";
}

double Statement::real(int column) const {
    return sqlite3_column_double(statement_.get(), column);
}

std::optional<double> Statement::optional_real(int column) const {
    if (sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) return std::nullopt;
    return real(column);
}

}  // namespace retime::store
