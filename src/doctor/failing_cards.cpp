// Cards on which a version keeps failing, told apart from bad tasks that would fail on any card.
#include <fmt/core.h>

#include <algorithm>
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

    std::map<CardId, Severity> report_to(Diagnosis& diagnosis) const {
        std::map<CardId, Severity> blamed;
        bool has_witness = false;
        for (const CardRecord& record : records_) {
            if (auto finding = judge(record, diagnosis)) {
                has_witness = has_witness || witness_against(record) != nullptr;
                blamed[record.id()] = finding->severity;
                diagnosis.findings.push_back(std::move(*finding));
            }
        }
        const bool all_cards_fail = std::ranges::all_of(
            records_, [](const CardRecord& record) { return record.streak() >= long_streak; });
        // Another look soon is of use only while one more failure or success could settle it.
        if (!has_witness && input_.now - last_failure_ < failure_is_fresh && !all_cards_fail) {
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
        std::set<std::string_view> placed;  // on some card, or in another version
        for (const TaskRun& run : project_.runs) {
            if (run.card || run.version != key_) placed.insert(run.task);
            for (CardRecord& record : records_) {
                if (run.outcome == TaskOutcome::succeeded && is_on(run, record)) {
                    record.endings.push_back({run.seen, run.elapsed});
                }
            }
        }
        for (const Task& task : project_.tasks) {
            if (!task.finished || task.end.exit_status != 0 || placed.contains(task.name)) continue;
            const bool is_ours = &project_.versions[task.version] == &version_;
            const auto card = is_ours ? card_named_by(input_.files, project_, task) : std::nullopt;
            if (card || !is_ours) placed.insert(task.name);
            add(card, {task.end.at == WallTime{} ? input_.now : task.end.at, task.end.elapsed});
        }
        unplaced_successes_ = successes_of(
            input_, project_, [&](const std::string& task) { return !placed.contains(task); });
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

    // Another card on which the version works.
    const CardRecord* witness_against(const CardRecord& failing) const {
        for (const CardRecord& other : records_) {
            if (&other == &failing || other.fails_often()) continue;
            if (last_worked(other, failing) ||
                (failing.access.lacks_code() &&
                 other.access.compat.answer == Compatibility::runs)) {
                return &other;
            }
        }
        return nullptr;
    }

    // The last tasks on the card, if enough of them failed to count against it.
    std::span<const Ending> bad_spell(const CardRecord& record) const {
        if (record.failures() == 0) return {};
        const auto worked = last_worked(record, record);
        const bool has_recovered = worked && *worked > record.endings.back().at;
        const std::size_t streak = has_recovered ? 0 : record.streak();
        const bool is_steady = streak >= (worked ? long_streak : short_streak);
        if (!is_steady && !record.fails_most()) return {};
        const auto spell =
            std::span{record.endings}.last(is_steady ? streak : record.endings.size());

        // Without a watcher, we see the card of few successes. They may all have been on this one.
        const auto unplaced = std::ranges::count_if(
            unplaced_successes_, [&](WallTime end) { return end >= spell.front().started(); });
        if (unplaced > std::ranges::count_if(spell, &Ending::has_failed)) return {};
        return spell;
    }

    std::optional<Finding> judge(const CardRecord& record, Diagnosis& diagnosis) const {
        const std::span<const Ending> spell = bad_spell(record);
        if (spell.empty()) return std::nullopt;
        const CardRecord* witness = witness_against(record);
        const auto fellow = std::ranges::find_if(records_, [&](const CardRecord& other) {
            return &other != &record && other.fails_often() && other.failures() >= short_streak;
        });
        const ExcludeGpu rule{project_.url, version_.app, record.id()};
        const bool is_excluded = plan::is_excluded(project_, rule.app, rule.card);
        Finding finding = describe(record, spell, witness);
        if (witness == nullptr && fellow != records_.end()) {
            if (!is_excluded || !input_.rule_notes.contains(boinc::rule_text(rule)))
                return std::nullopt;
            finding.severity = Severity::warning;
            finding.message += fmt::format(
                ", and a rule keeps the app off that card. But {} fails them too, so the tasks are "
                "probably at fault",
                label_of(*fellow->access.card));
            finding.remedy = "to use the card again, run `sudo boinc-retime undo --rules`";
            finding.subject += " cleared";
        } else if (is_excluded) {
            finding.severity = Severity::info;
            finding.message +=
                ". An exclude_gpu rule now keeps the app off that card, so no more will fail there";
            finding.remedy =
                fmt::format("nothing is needed. Once the card or the app is mended, {}",
                            input_.rule_notes.contains(boinc::rule_text(rule))
                                ? "run `sudo boinc-retime undo --rules`"
                                : "take the rule out of " + cc_config_path(input_));
            finding.subject += " excluded";
        } else if (input_.now - spell.back().at > failure_is_news && !has_tasks()) {
            finding.severity = Severity::info;
            finding.remedy =
                "nothing is needed unless the project sends more tasks for this version";
            finding.subject += " past";
        } else if (witness != nullptr) {
            add_remedies(input_, project_, version_, {*record.access.card}, finding, diagnosis);
            finding.message += ", and will probably fail more";  // not part of the rule's reason
            if (diagnosis.reasons.contains(rule) && has_failed_again(rule, spell) &&
                std::ranges::count(diagnosis.urgent_rules, rule) == 0) {
                diagnosis.urgent_rules.push_back(rule);
            }
        } else if (spell.size() >= long_streak ||
                   (records_.size() > 1 && !unplaced_successes_.empty())) {
            finding.evidence.emplace_back(
                "no other card has shown whether the tasks are sound, so no rule is proposed");
            finding.remedy =
                "read the tasks' output on the project's site, and check the card's driver and "
                "cooling. "
                "To save the waiting tasks meanwhile, run " +
                project_command(input_, project_, "suspend");
        } else {
            return std::nullopt;
        }
        return finding;
    }

    Finding describe(const CardRecord& record, std::span<const Ending> spell,
                     const CardRecord* witness) const {
        std::vector<std::string> failures;
        for (const Ending& ending : spell) {
            if (ending.has_failed()) failures.push_back(failure_text(*ending.failure));
        }
        Finding finding{
            .code = FindingCode::card_failing,
            .severity = Severity::error,
            .message = fmt::format("{}: {} failed {} of its last {} of {}", project_.name,
                                   label_of(*record.access.card), failures.size(),
                                   count_of(spell.size(), "task"), label_of(version_)),
            .evidence = first_few(failures),
            .subject =
                fmt::format("{} {}", subject_of(project_, version_), to_string(record.id()))};
        if (witness == nullptr) return finding;
        // A bad batch reaches a fast card first. To wait for proof would cost the queue, though.
        const bool is_in_doubt =
            last_worked(record, record) && last_worked(*witness, record) < spell.front().started();
        finding.evidence.insert(
            finding.evidence.begin(),
            fmt::format(
                "the same version works on {}{}", label_of(*witness->access.card),
                is_in_doubt
                    ? ", but no task has begun there since, so the newest tasks may be at fault"
                    : ""));
        return finding;
    }

    bool has_tasks() const {
        return std::ranges::any_of(project_.tasks, [&](const Task& task) {
            return !task.finished && &project_.versions[task.version] == &version_;
        });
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
    std::vector<WallTime> unplaced_successes_;  // whose card is not known
    WallTime last_failure_{};
};

}  // namespace

std::map<CardId, Severity> check_failing_cards(const DoctorInput& input, const Project& project,
                                               const AppVersion& version,
                                               const std::vector<FailedTask>& failed_tasks,
                                               Diagnosis& diagnosis) {
    if (std::ranges::count(failed_tasks, &version, &FailedTask::version) == 0) return {};
    return FailingCards{input, project, version, failed_tasks}.report_to(diagnosis);
}

}  // namespace retime::doctor
