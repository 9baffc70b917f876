// Cards on which a version keeps failing, told apart from bad tasks that would fail on any card.
#include <fmt/core.h>

#include <span>

#include "checks.hpp"
#include "failed_tasks.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

// Failures in a row. The first is enough where the version has never worked on the card, and works
// on another.
constexpr std::size_t short_streak = 3;
constexpr std::size_t long_streak = 5;

constexpr std::size_t tasks_to_judge_by = 20;
constexpr Seconds failure_is_fresh{10};

struct Ending {
    WallTime at;
    Seconds elapsed{};
    const FailedTask* failure = nullptr;

    bool has_failed() const { return failure != nullptr; }
    WallTime started() const { return at - elapsed; }
};

// One version's last tasks on one card, oldest first.
struct CardRecord {
    plan::CardAccess access;
    std::vector<Ending> endings;

    CardId id() const { return access.card->id; }

    std::size_t failures() const {
        return static_cast<std::size_t>(std::ranges::count_if(endings, &Ending::has_failed));
    }

    std::size_t streak() const {
        const auto success = std::find_if_not(endings.rbegin(), endings.rend(),
                                              [](const Ending& one) { return one.has_failed(); });
        return static_cast<std::size_t>(success - endings.rbegin());
    }

    // Any project has some bad tasks.
    bool fails_often() const { return 4 * failures() > endings.size(); }

    bool fails_most() const {
        return failures() >= long_streak && 2 * failures() > endings.size() &&
               std::any_of(endings.end() - long_streak, endings.end(),
                           [](const Ending& one) { return one.has_failed(); });
    }
};

class FailingCards {
public:
    FailingCards(const DoctorInput& input, const Project& project, const AppVersion& version,
                 const std::vector<FailedTask>& failed_tasks)
        : input_(input), project_(project), version_(version), key_(key_of(version)) {
        for (plan::CardAccess& access : cards_of(input, project, version)) {
            if (access.card->use == CardUse::used) records_.push_back({std::move(access)});
        }
        add_successes();
        for (const FailedTask& failed : failed_tasks) add_failure(failed);
        for (CardRecord& record : records_) {
            std::vector<Ending>& endings = record.endings;
            std::ranges::stable_sort(endings, {}, &Ending::at);
            if (endings.size() > tasks_to_judge_by) {
                endings.erase(endings.begin(), endings.end() - tasks_to_judge_by);
            }
        }
    }

    std::set<CardId> report_to(Diagnosis& diagnosis) const {
        std::set<CardId> blamed;
        for (const CardRecord& record : records_) {
            if (record.failures() == 0) continue;
            if (judge(record, diagnosis)) blamed.insert(record.id());
        }
        if (blamed.empty() && input_.now - last_failure_ < failure_is_fresh) {
            diagnosis.has_fresh_failure = true;
        }
        return blamed;
    }

private:
    void add(std::optional<CardId> card, const Ending& ending) {
        const auto record = std::ranges::find(records_, card, &CardRecord::id);
        if (record != records_.end()) record->endings.push_back(ending);
    }

    bool is_on(const TaskRun& run, const CardRecord& record) const {
        return run.version == key_ && run.card == record.id() &&
               run.card_name == record.access.card->name;
    }

    void add_successes() {
        std::set<std::string_view> placed;
        for (CardRecord& record : records_) {
            for (const TaskRun& run : project_.runs) {
                if (run.outcome != TaskOutcome::succeeded || !is_on(run, record)) continue;
                record.endings.push_back({run.seen, run.elapsed});
                placed.insert(run.task);
            }
        }
        for (const Task& task : project_.tasks) {
            if (!task.finished || task.end.exit_status != 0 || placed.contains(task.name) ||
                &project_.versions[task.version] != &version_) {
                continue;
            }
            add(card_named_by(input_.files, project_, task),
                {task.end.at == WallTime{} ? input_.now : task.end.at, task.end.elapsed});
        }
    }

    void add_failure(const FailedTask& failed) {
        if (failed.version != &version_ || failed.kind != FailureKind::app) return;
        std::optional<CardId> card = failed.card;
        const auto lacks_code = [](const CardRecord& record) {
            return record.access.is_given() && record.access.lacks_code();
        };
        if (!card && failed.elapsed <= quick_failure_time &&
            std::ranges::count_if(records_, lacks_code) == 1) {
            card = std::ranges::find_if(records_, lacks_code)->id();
        }
        add(card, {failed.ended, failed.elapsed, &failed});
        if (failed.ended != input_.now) last_failure_ = std::max(last_failure_, failed.ended);
    }

    // How long a task on `other` must run to be well past the point where these failed.
    Seconds time_to_get_past(const CardRecord& failing, const CardRecord& other) const {
        Seconds longest{1};
        for (const Ending& ending : failing.endings) {
            if (ending.has_failed()) longest = std::max(longest, ending.elapsed);
        }
        const double slower =
            input_.speeds.at(failing.id()).fp32 / input_.speeds.at(other.id()).fp32;
        return 2 * longest * (longest > quick_failure_time ? std::max(slower, 1.0) : 1);
    }

    // When the last task that got past that point on `record`'s card began.
    std::optional<WallTime> last_worked(const CardRecord& record, const CardRecord& failing) const {
        const Seconds far_enough = time_to_get_past(failing, record);
        std::optional<WallTime> last;
        const auto note = [&](WallTime start) { last = std::max(last.value_or(start), start); };
        for (const Ending& ending : record.endings) {
            if (!ending.has_failed()) note(ending.started());
        }
        for (const TaskRun& run : project_.runs) {
            if (is_on(run, record) && shows_that_it_runs(run) &&
                (run.outcome == TaskOutcome::succeeded || run.elapsed > far_enough)) {
                note(run.seen - run.elapsed);
            }
        }
        for (const Task& task : project_.tasks) {
            if (&project_.versions[task.version] == &version_ &&
                present_card(project_, task) == record.id() && task.progress->fraction_done > 0 &&
                task.progress->in_this_process > far_enough) {
                note(input_.now - *task.progress->in_this_process);
            }
        }
        return last;
    }

    // Another card that shows the tasks themselves to be sound. A bad batch reaches a fast card
    // first, so where the version used to work, only a task begun since the trouble counts.
    const CardRecord* witness_against(const CardRecord& failing, WallTime trouble_began,
                                      bool used_to_work) const {
        for (const CardRecord& other : records_) {
            if (&other == &failing || other.fails_often()) continue;
            const auto worked = last_worked(other, failing);
            if (worked && (!used_to_work || *worked >= trouble_began)) return &other;
            if (failing.access.lacks_code() && other.access.compat.answer == Compatibility::runs) {
                return &other;
            }
        }
        return nullptr;
    }

    bool judge(const CardRecord& record, Diagnosis& diagnosis) const {
        const std::vector<Ending>& endings = record.endings;
        const auto worked = last_worked(record, record);
        const bool has_recovered = worked && *worked > endings.back().at;
        const std::size_t streak = has_recovered ? 0 : record.streak();
        const bool is_steady = streak >= (worked ? long_streak : short_streak);
        if (!is_steady && !record.fails_most()) return false;

        const std::size_t tasks = is_steady ? streak : endings.size();
        const std::span recent = std::span{endings}.last(tasks);
        const WallTime began = std::ranges::find_if(recent, &Ending::has_failed)->started();
        const CardRecord* witness = witness_against(record, began, worked.has_value());
        const auto fails_too = [&](const CardRecord& other) {
            return &other != &record && other.fails_often();
        };
        if (witness == nullptr &&
            (streak < long_streak || std::ranges::any_of(records_, fails_too))) {
            return false;
        }
        diagnosis.findings.push_back(finding_for(record, recent, witness, diagnosis));
        return true;
    }

    Finding finding_for(const CardRecord& record, std::span<const Ending> recent,
                        const CardRecord* witness, Diagnosis& diagnosis) const {
        const Card& card = *record.access.card;
        std::vector<std::string> failures;
        for (const Ending& ending : recent) {
            if (!ending.has_failed()) continue;
            const auto& status = ending.failure->exit_status;
            failures.push_back(fmt::format("{}: {} after {}", ending.failure->task,
                                           status ? fmt::format("exit {}", *status) : "failed",
                                           duration_text(ending.elapsed)));
        }
        Finding finding{
            .code = FindingCode::card_failing,
            .severity = Severity::error,
            .message =
                fmt::format("{}: {} failed {} of its last {} of {}", project_.name, label_of(card),
                            failures.size(), count_of(recent.size(), "task"), label_of(version_)),
            .evidence = first_few(failures),
            .subject = fmt::format("{} {}", subject_of(project_, version_), to_string(card.id))};
        if (witness != nullptr) {
            finding.evidence.push_back("the same version works on " +
                                       label_of(*witness->access.card));
        }
        if (plan::is_excluded(project_, version_.app, card.id)) {
            finding.severity = Severity::info;
            finding.message += ". An exclude_gpu rule now keeps the app off that card";
            finding.remedy =
                "none is needed. Once the card or the app is mended, run boinc-retime undo, or "
                "take "
                "your own rule out of " +
                cc_config_path(input_);
            finding.subject += " excluded";
        } else if (witness == nullptr) {
            finding.remedy = fmt::format(
                "no other card has shown whether the tasks are sound, so no rule is proposed. Read "
                "their output on the project's site, and check the card's driver and cooling. To "
                "save the rest of the queue meanwhile, run boinccmd --project {} suspend",
                shell_word(project_.url));
        } else {
            add_remedies(input_, project_, version_, {card}, finding, diagnosis);
            const ExcludeGpu rule{project_.url, version_.app, card.id};
            if (diagnosis.reasons.contains(rule) && has_failed_again(rule, recent) &&
                std::ranges::count(diagnosis.urgent_rules, rule) == 0) {
                diagnosis.urgent_rules.push_back(rule);
            }
        }
        return finding;
    }

    // A user who takes our rule out wants the card to have another try.
    bool has_failed_again(const ExcludeGpu& rule, std::span<const Ending> recent) const {
        const auto note = input_.rule_notes.find(boinc::rule_text(rule));
        if (note == input_.rule_notes.end()) return true;
        const auto again = std::ranges::count_if(recent, [&](const Ending& ending) {
            return ending.has_failed() && ending.started() > note->second.added;
        });
        return static_cast<std::size_t>(again) >= short_streak;
    }

    const DoctorInput& input_;
    const Project& project_;
    const AppVersion& version_;
    std::string key_;
    std::vector<CardRecord> records_;
    WallTime last_failure_{};
};

}  // namespace

std::set<CardId> check_failing_cards(const DoctorInput& input, const Project& project,
                                     const AppVersion& version,
                                     const std::vector<FailedTask>& failed_tasks,
                                     Diagnosis& diagnosis) {
    if (std::ranges::count(failed_tasks, &version, &FailedTask::version) == 0) return {};
    return FailingCards{input, project, version, failed_tasks}.report_to(diagnosis);
}

}  // namespace retime::doctor
