// Opening the store, and going on when it is damaged: tasks need protecting all the same.
#include <fmt/format.h>

#include "queries.hpp"
#include "retime/os/identity.hpp"
#include "schema.hpp"

namespace retime::store {
namespace {

constexpr std::size_t largest_file = 1024 * os::mebibyte;

constexpr std::string_view how_to_resume =
    "in BOINC Manager's Tasks and Projects tabs, select whatever is \"suspended by user\" though "
    "you did not suspend it, and press Resume; or run `boinccmd --task URL NAME resume` and "
    "`boinccmd --project URL resume`";

os::Path damaged_copy_of(const os::Path& file) {
    return file.native() + ".damaged";
}

// A table may be whole to SQLite, and still hold nonsense.
void drop_unless(const std::function<void()>& is_readable, const std::string& table,
                 Database& database, std::set<std::string>& lost) {
    if (!failure_of(is_readable)) return;
    database.execute("DELETE FROM " + table);
    lost.insert(table);
}

std::string describe_loss(const std::set<std::string>& tables) {
    std::vector<std::string_view> lost;
    for (const auto& [table, meaning] :
         {std::pair{"speeds", "the measured speeds"},
          {"runs", "the run times that were learnt"},
          {"edits", "the values that undo would put back"},
          {"rules", "which exclude_gpu rules undo would remove"},
          {"restarts", "the count of restarts"},
          {"saved_tasks", "the count of tasks saved"},
          {"events", "the log"},
          {"journal",
           "the record of any unfinished restart, so tasks that boinc-retime had "
           "suspended may still be suspended"}}) {
        if (tables.contains(table)) lost.emplace_back(meaning);
    }
    if (lost.empty()) return "Nothing that protects your tasks is lost";
    return fmt::format("Lost: {}", fmt::join(lost, "; "));
}

}  // namespace

Store::Store(const os::Path& data_dir, Access access)
    : file_(data_dir / "retime/retime.db"), access_(access) {
    const auto hide = [&](Severity severity, const std::string& why, std::string remedy) {
        hidden_ = true;
        findings_.push_back(
            {FindingCode::records_unreadable, severity,
             "measured speeds and earlier edits are not taken into account, as " + why,
             std::move(remedy)});
    };
    try {
        if (os::read_tail(file_, 0)) open();
    } catch (const Damaged& damage) {
        repair(damage.what());
    } catch (const Unfinished&) {
        if (access == Access::read_write) throw;
        hide(Severity::warning, "a run died while it was saving them",
             "run `sudo boinc-retime fix`");
    } catch (const Error& error) {
        if (error.failure() != Failure::permission || os::acts_as_owner_of(data_dir)) throw;
        hide(Severity::info, "you may not read them", "run as root or as the data folder's owner");
    }
    if (!database_) database_ = empty_database(file_);
}

Store::~Store() = default;

void Store::open() {
    using enum Database::Mode;
    auto database =
        std::make_unique<Database>(file_, access_ == Access::read_write ? read_write : in_memory);
    if (database->is_in_memory()) database->copy_from({file_, read_only});
    migrate(*database);
    database_ = std::move(database);
}

// The file appears whole or not at all, so an empty one is known to be damaged.
void Store::move_to_disk() {
    os::make_folder(file_.parent_path());
    os::write_private_file(file_, database_->image());
    open();
}

void Store::write(const std::function<void(Database&)>& work) {
    if (access_ == Access::read_write && database_->is_in_memory()) move_to_disk();
    read([&](Database& database) { database.in_transaction([&] { work(database); }); });
}

void Store::repair(const std::string& cause) {
    database_ = empty_database(file_);
    Database& rest = *database_;
    const auto file = os::read_file(file_, largest_file);
    const std::string image = file ? file->text : "";
    std::set<std::string> lost = salvage(image, rest);
    drop_unless([&] { journal_in(rest); }, "journal", rest, lost);
    drop_unless([&] { edits_in(rest, std::nullopt); }, "edits", rest, lost);
    const bool lacks_journal = lost.contains("journal");
    if (lacks_journal) rest.execute("REPLACE INTO lost_journal VALUES (1)");

    std::string outcome = "is damaged";
    std::string remedy =
        "run `sudo boinc-retime fix`, which sets it aside and goes on with a new one";
    if (access_ == Access::read_write) {
        os::write_private_file(damaged_copy_of(file_), image);
        move_to_disk();
        outcome = fmt::format("was damaged, so it was set aside as {} and a new one begun",
                              damaged_copy_of(file_).filename().native());
        remedy = lacks_journal ? how_to_resume : "if this happens again, check the disk";
    }
    findings_.push_back({FindingCode::records_damaged,
                         Severity::warning,
                         fmt::format("{} {}. {}", file_.native(), outcome, describe_loss(lost)),
                         remedy,
                         {cause}});
}

std::optional<Finding> Store::check_suspensions(const Host& host) {
    const bool was_lost = read([](Database& database) {
        return Statement{database, "SELECT * FROM lost_journal"}.step();
    });
    if (!was_lost || !findings_.empty()) return std::nullopt;
    std::vector<std::string> suspended;
    for (const Project& project : host.projects) {
        if (project.suspended) suspended.push_back("the project " + project.url);
        for (const Task& task : project.tasks) {
            if (task.suspended) suspended.push_back(project.url + ' ' + task.name);
        }
    }
    if (suspended.empty() || !os::name_exists(damaged_copy_of(file_))) {
        write([](Database& database) { database.execute("DELETE FROM lost_journal"); });
        return std::nullopt;
    }
    return Finding{FindingCode::records_damaged, Severity::warning,
                   "some tasks are suspended, and boinc-retime may have left them so when its "
                   "records were damaged. They will not run until they are resumed",
                   fmt::format("{}. If you want them suspended, delete {}", how_to_resume,
                               damaged_copy_of(file_).native()),
                   first_few(suspended)};
}

}  // namespace retime::store
