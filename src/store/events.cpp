// The store's log, its count of tasks saved, and its note of what looks after the client.
#include <algorithm>

#include "queries.hpp"

namespace retime::store {
namespace {

// Names come from projects, and may be of any length.
constexpr std::size_t longest_text = 1000;

constexpr std::array checker_names{"none", "watcher", "stopped-watcher", "first-of-schedule",
                                   "schedule"};

template <class Enum, std::size_t count>
Enum value_named(const std::array<const char*, count>& names, const std::string& name,
                 Enum otherwise) {
    const auto* const found = std::ranges::find(names, name);
    return found == names.end() ? otherwise : static_cast<Enum>(found - names.begin());
}

template <class... Key>
void insert_event(Statement& insert, const Event& event, const Key&... key) {
    insert
        .with(event.time.time_since_epoch().count(), to_string(event.kind),
              to_string(event.severity), event.code, event.message.substr(0, longest_text),
              event.remedy.substr(0, longest_text), key...)
        .step();
}

Event event_in(const Statement& row) {
    return {.kind = value_named(event_names, row.bytes(1), EventKind::status),
            .message = row.bytes(4),
            .severity =
                value_named(std::array{"info", "warning", "error"}, row.bytes(2), Severity::info),
            .code = row.bytes(3),
            .remedy = row.bytes(5),
            .time = WallTime{Seconds{row.real(0)}}};
}

}  // namespace

void Store::log(const std::vector<Event>& events, const StandingEvents& standing) {
    write([&](Database& database) {
        Statement append{database, "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)"};
        for (const Event& event : events) insert_event(append, event);
        const auto keep_newest = [&](const char* kinds, std::size_t most) {
            Statement{
                database,
                "DELETE FROM events WHERE rowid IN (SELECT rowid FROM events WHERE "
                "CAST(kind AS TEXT) GLOB CAST(? AS TEXT) ORDER BY rowid DESC LIMIT -1 OFFSET ?)"}
                .with(std::string_view{kinds}, static_cast<double>(most))
                .step();
        };
        keep_newest("saved", most_saved_events);
        keep_newest("*", most_events);

        database.execute("DELETE FROM standing_events");
        Statement insert{database, "INSERT INTO standing_events VALUES (?, ?, ?, ?, ?, ?, ?)"};
        for (const auto& [key, event] : standing) insert_event(insert, event, key);
    });
}

std::vector<Event> Store::events() {
    return read([](Database& database) {
        std::vector<Event> events;
        for (Statement row{database,
                           "SELECT * FROM events WHERE time BETWEEN 0 AND 1e11 ORDER BY rowid"};
             row.step();) {
            events.push_back(event_in(row));
        }
        return events;
    });
}

StandingEvents Store::standing_events() {
    return read([](Database& database) {
        StandingEvents standing;
        for (Statement row{database, "SELECT * FROM standing_events"}; row.step();) {
            standing.emplace(row.bytes(6), event_in(row));
        }
        return standing;
    });
}

std::vector<SavedTask> Store::count_as_saved(const std::vector<SavedTask>& tasks) {
    std::vector<SavedTask> fresh;
    if (tasks.empty()) return fresh;
    write([&](Database& database) {
        fresh.clear();
        Statement find{database, "SELECT 1 FROM saved_tasks WHERE project = ? AND task = ?"};
        Statement insert{database, "INSERT INTO saved_tasks (project, task) VALUES (?, ?)"};
        for (const SavedTask& saved : tasks) {
            if (find.with(saved.project, saved.task).step()) continue;
            insert.with(saved.project, saved.task).step();
            fresh.push_back(saved);
        }
        // The names are needed only for as long as the job log's tail may show them again.
        database.execute(
            "DELETE FROM saved_tasks WHERE number <= (SELECT max(number) - 1000 FROM saved_tasks)");
    });
    return fresh;
}

// The newest row is never dropped, so its number counts those that were.
std::size_t Store::saved_count() {
    return read([](Database& database) {
        Statement row{database,
                      "SELECT max(number) FROM saved_tasks WHERE number BETWEEN 1 AND 1e15"};
        return static_cast<std::size_t>(row.step() ? row.real(0) : 0);
    });
}

void Store::set_checker(const Checker& checker) {
    if (checker == this->checker()) return;
    write([&](Database& database) {
        const std::string_view name = checker_names.at(static_cast<std::size_t>(checker.kind));
        Statement{database, "REPLACE INTO checker VALUES (1, ?, ?)"}
            .with(name, checker.period.count())
            .step();
    });
}

Checker Store::checker() {
    return read([](Database& database) {
        Statement row{database, "SELECT kind, period FROM checker WHERE period BETWEEN 0 AND 1e9"};
        if (!row.step()) return Checker{};
        return Checker{value_named(checker_names, row.bytes(0), Checker::Kind::none),
                       Seconds{row.real(1)}};
    });
}

}  // namespace retime::store
