// A thin layer over SQLite that turns its failures into Errors.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <optional>
#include <string>

#include "retime/model/error.hpp"
#include "retime/os/file.hpp"

namespace retime::store {

class Database;

// The file is not as we wrote it.
struct Damaged : Error {
    explicit Damaged(const std::string& cause) : Error(Failure::bad_input, cause) {}
};

// A writer died in a transaction, which only another writer can roll back.
struct Unfinished : Error {
    using Error::Error;
};

class Statement {
public:
    Statement(const Database& database, const std::string& sql);

    // Starts it afresh with these parameters.
    template <class... Values>
    Statement& with(const Values&... values) {
        sqlite3_reset(statement_.get());
        int position = 0;
        (bind(++position, values), ...);
        return *this;
    }

    // The same, with the columns of a row of another database.
    Statement& with_row(const Statement& row);

    // True while there is a row to read.
    bool step();

    int columns() const { return sqlite3_column_count(statement_.get()); }
    std::string bytes(int column) const;
    double real(int column) const;
    std::optional<double> optional_real(int column) const;

private:
    void bind(int position, std::string_view bytes);
    void bind(int position, std::optional<double> real);

    const Database& database_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
};

class Database {
public:
    enum class Mode { read_only, read_write, in_memory };

    // Never creates the file. In memory it starts empty, and `path` only names it in messages.
    Database(os::Path path, Mode mode);

    bool is_in_memory() const { return mode_ == Mode::in_memory; }
    void copy_from(const Database& other);

    // The bytes of a database file.
    std::string image() const;
    void load_image(std::string_view bytes);

    void execute(const std::string& sql);

    template <class Work>
    void in_transaction(Work work) {
        execute("BEGIN IMMEDIATE");
        try {
            work();
            execute("COMMIT");
        } catch (...) {
            sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
            throw;
        }
    }

    const os::Path& path() const { return path_; }

private:
    friend class Statement;
    void check(int result) const;

    os::Path path_;
    Mode mode_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

}  // namespace retime::store
