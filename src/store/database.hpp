// A thin layer over SQLite that turns its failures into Errors.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <optional>
#include <string>

#include "retime/os/file.hpp"

namespace retime::store {

class Database;

class Statement {
public:
    Statement(const Database& database, const char* sql);

    // Starts it afresh with these parameters.
    template <class... Values>
    Statement& with(const Values&... values) {
        sqlite3_reset(statement_.get());
        int position = 0;
        (bind(++position, values), ...);
        return *this;
    }

    // True while there is a row to read.
    bool step();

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
    // Creates the file if there is none.
    explicit Database(os::Path path);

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

    [[noreturn]] void reject(std::string_view cause) const;

private:
    friend class Statement;
    void check(int result) const;

    os::Path path_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

}  // namespace retime::store
