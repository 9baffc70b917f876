#include "faults.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <set>
#include <utility>

namespace retime::fake {
namespace {

// Is told of each call to the client and to the store. If it returns false, the call fails.
using Observer = std::function<bool(const std::string& name, Moment moment)>;

// The product has no test hooks. SQLite has: an authorizer is asked about every statement.
class ObservedStores {
public:
    explicit ObservedStores(const Observer& observer) {
        current = &observer;
        sqlite3_auto_extension(entry_point());
    }
    ObservedStores(const ObservedStores&) = delete;
    ~ObservedStores() { sqlite3_cancel_auto_extension(entry_point()); }

private:
    static int authorize(void*, int action, const char* subject, const char*, const char*,
                         const char*) {
        const std::string what = subject != nullptr ? subject : "";
        std::string name;
        if (action == SQLITE_READ) name = "read " + what;
        if (action == SQLITE_INSERT || action == SQLITE_DELETE) name = "write " + what;
        if (action == SQLITE_TRANSACTION && what == "COMMIT") name = "commit";
        if (name.empty() || what == "sqlite_master") return SQLITE_OK;
        return (*current)(name, Moment::before) ? SQLITE_OK : SQLITE_DENY;
    }

    static int on_open(sqlite3* connection, char**, const void*) {
        const bool is_on_disk = *sqlite3_db_filename(connection, "main") != '\0';
        return is_on_disk ? sqlite3_set_authorizer(connection, authorize, nullptr) : SQLITE_OK;
    }

    static void (*entry_point())() { return reinterpret_cast<void (*)()>(on_open); }

    static inline const Observer* current = nullptr;
};

std::optional<report::Report> observe(Machine& machine, const Run& run, const Observer& observer) {
    const ObservedStores stores{observer};
    machine.on_call = [&](std::string_view name, Moment moment) {
        if (observer(std::string{name}, moment)) return;
        const bool is_on_files = contains(name, "file") || contains(name, "edits") ||
                                 (contains(name, "config") && name != "read_config");
        throw Error(is_on_files ? Failure::io : Failure::unavailable, "the test's fault");
    };
    std::optional<report::Report> report;
    try {
        report = run(machine);
    } catch (const Killed&) {
        report.reset();
    }
    machine.on_call = nullptr;
    machine.clock.end_interruptions();
    return report;
}

}  // namespace

bool Call::is_to_store() const {
    return name == "commit" || contains(name, " ");
}

bool Call::changes_the_client() const {
    constexpr std::string_view changing[]{
        "set_mode",           "suspend",      "resume",          "read_config",
        "prepare_stop",       "stop",         "start",           "write_edits",
        "replace_state_file", "write_config", "sync_state_file", "remove_stop_marker",
        "resume_project",     "stage_config", "restore_config",  "set_no_new_tasks",
        "read_preferences"};
    return std::ranges::count(changing, name) > 0;
}

std::vector<Call> calls_of(Machine& machine, const Run& run) {
    std::vector<Call> calls;
    Call last{-1};
    std::set<std::string> seen;  // since the client or the journal was last changed
    observe(machine, run, [&](const std::string& name, Moment moment) {
        if (moment == Moment::after) return true;
        const std::string previous = std::exchange(last, Call{last.number + 1, name}).name;
        if (last.changes_the_client() || name == "write journal") seen.clear();
        // SQLite asks about each column of a table, but a call to the client may have two callers.
        const bool is_on_table = last.is_to_store() && name != "commit";
        if (seen.insert(is_on_table ? name : previous + ", " + name).second) calls.push_back(last);
        return true;
    });
    return calls;
}

Outcome run_with_fault(Machine& machine, const Run& run, Fault fault, const Call& call) {
    Outcome outcome;
    int number = -1;
    bool has_lost_reply = false;
    outcome.report = observe(machine, run, [&](const std::string& name, Moment moment) {
        const bool is_it = moment == Moment::before && ++number == call.number && name == call.name;
        if (fault == Fault::lost_reply) {
            const bool is_its_reply = moment == Moment::after && number >= call.number &&
                                      name == call.name && !std::exchange(has_lost_reply, true);
            outcome.has_struck |= is_its_reply;
            return !is_its_reply;
        }
        outcome.has_struck |= is_it;
        if (!outcome.has_struck) return true;
        const Call now{number, name};
        switch (fault) {
            case Fault::signal: machine.clock.set_interrupted(); return true;
            case Fault::kill:
                // Nothing may be thrown through SQLite, so the run lingers, without any effect,
                // until its next call to the client.
                if (!now.is_to_store()) throw Killed{};
                return false;
            case Fault::lasting_failure:
                return name != call.name && !(call.is_to_store() && name.starts_with("write "));
            default: return !is_it;
        }
    });
    if (fault == Fault::kill && outcome.has_struck) outcome.report.reset();
    return outcome;
}

Outcome run_with_action(Machine& machine, const Run& run, const std::function<void()>& action,
                        const Call& call) {
    Outcome outcome;
    int number = -1;
    outcome.report = observe(machine, run, [&](const std::string& name, Moment moment) {
        if (moment == Moment::before && ++number == call.number && name == call.name) {
            outcome.has_struck = true;
            action();
        }
        return true;
    });
    return outcome;
}

}  // namespace retime::fake
