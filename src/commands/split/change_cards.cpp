// A client takes up or gives up a card only as it starts. This is that restart, and the wait until
// no task depends on a card that is to go.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "../rules.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/client/settings_file.hpp"
#include "retime/commands/checks.hpp"
#include "retime/cuda_compat/compat_table.hpp"
#include "retime/model/text.hpp"
#include "retime/restart/checks.hpp"
#include "split_host.hpp"

namespace retime::commands {
namespace {

// Only their use changes. The queue's figures still describe the card that was the best.
std::vector<Card> cards_under(const boinc::DataDirFiles& files, const std::string& config_text) {
    const boinc::ClientConfig config = boinc::parse_client_config(config_text);
    std::vector<Card> cards = plan::ignoring(files.host.cards, config.ignored);
    const auto list = os::read_file(files.folder / "coproc_info.xml", boinc::largest_other_file);
    if (!list) return cards;
    for (const Card& chosen : boinc::parse_cards(list->text, list->path.native(), config)) {
        const auto card = std::ranges::find(cards, chosen.id, &Card::id);
        if (card != cards.end()) card->use = chosen.use;
    }
    return cards;
}

// Where a task that is not running now ran last, by what the client told its app.
std::optional<int> last_card_of(const os::Path& data_dir, const Task& task) {
    const auto file =
        os::read_file(data_dir / "slots" / std::to_string(task.progress->slot) / "init_data.xml",
                      boinc::largest_other_file);
    if (!file) return std::nullopt;
    std::string name;
    int card = -1;
    for (boinc::Scanner scanner{file->text}; scanner.next();) {
        std::ignore = scanner.read("result_name", name) || scanner.read("gpu_device_num", card);
    }
    return name == task.name && card >= 0 ? std::optional{card} : std::nullopt;
}

struct StartedTask {
    TaskId id;
    std::string app;
    CardId card;
    bool is_running = false;
    bool is_suspended = false;
};

std::vector<StartedTask> started_on(const std::set<CardId>& cards, const boinc::DataDirFiles& files,
                                    const std::vector<client::ActiveTask>& active) {
    std::vector<StartedTask> found;
    for (const Project& project : files.host.projects) {
        for (const Task& task : project.tasks) {
            const auto vendor = project.resources_of(task).vendor;
            if (task.finished || !task.progress || !vendor) continue;
            const TaskId id{project.url, task.name};
            const auto live = std::ranges::find(active, id, &client::ActiveTask::id);
            if (live != active.end() && live->finished) continue;
            const bool is_running = live != active.end() && live->in_memory;
            std::vector<int> numbers = is_running ? live->cards : std::vector<int>{};
            const auto only = is_running ? task.progress->card : last_card_of(files.folder, task);
            if (numbers.empty() && only) numbers = {*only};
            for (const int number : numbers) {
                if (!cards.contains({*vendor, number})) continue;
                found.push_back({id,
                                 project.versions[task.version].app,
                                 {*vendor, number},
                                 is_running,
                                 task.suspended || project.suspended});
                break;
            }
        }
    }
    return found;
}

doctor::Diagnosis diagnosis_of(const Part& part) {
    return doctor::diagnose(
        facts_in_the_files(part.dir, part.state, cuda_compat::read_compat_table(part.state.files)));
}

// A card is of no more use to an app whose tasks it fails than if a rule kept the app off it.
plan::QueueObstacle obstacle_in(const Part& part, const std::vector<Card>& remaining) {
    const doctor::Diagnosis diagnosis = diagnosis_of(part);
    Host host = part.host();
    for (const ExcludeGpu& failing : diagnosis.failing) {
        std::ranges::find(host.projects, failing.project, &Project::url)
            ->exclusions.push_back({failing.card.vendor, failing.card.device_num, failing.app});
    }
    DataDir& dir = part.dir;
    return plan::obstacle_in_queue(host, remaining, dir.speeds.of(remaining),
                                   dir.store.edit_history(Field::flops), diagnosis.compat,
                                   dir.context.clock.now());
}

std::string how_to_finish(const SplitRecord& record) {
    return record.is_joining
               ? "run `sudo boinc-retime join --yes` again later, unless the watcher runs, "
                 "which finishes this by itself"
               : "run `sudo boinc-retime split --yes` again later, unless the watcher runs, "
                 "which finishes this by itself. `sudo boinc-retime join --yes` calls it off";
}

Error wait_for_task(const SplitRecord& record, const StartedTask& task, std::size_t count) {
    const std::string more = count > 1 ? fmt::format(", as must {} more", count - 1) : "";
    if (task.is_running) {
        return {Failure::deferred,
                fmt::format("every task is safe. {} is running on {} and must end there first{}",
                            task.id.name, to_string(task.card), more),
                how_to_finish(record)};
    }
    return {
        Failure::deferred,
        fmt::format("every task is safe. {} was started on {} and is {} now. It must run again "
                    "first{}",
                    task.id.name, to_string(task.card), task.is_suspended ? "suspended" : "waiting",
                    more),
        "let it run, or give --allow-card-change, though some apps fail on another card. Then " +
            how_to_finish(record)};
}

NextStep stop_new_tasks(SplitHost& host, const std::set<std::string>& urls) {
    if (urls.empty()) return std::nullopt;
    for (const Project& project : host.main.client().projects()) {
        if (project.no_new_tasks || !urls.contains(project.url)) continue;
        return Step{"Setting \"no new tasks\" on " + project.url, [&host, url = project.url] {
                        host.record.edits.no_new_tasks.insert(url);
                        host.save();
                        host.main.client().set_no_new_tasks(url, true);
                    }};
    }
    return std::nullopt;
}

// The rules are not in the file, where they would keep `fix` from putting a task back on its card.
// So a restart or a rereading ends them, which shows when another task starts there.
NextStep give_rules(SplitHost& host, const std::vector<ExcludeGpu>& rules,
                    const std::vector<StartedTask>& started) {
    host.drain_rules = rules;
    std::string drain;
    if (!rules.empty()) {
        const ProcessId& process = host.main.state.process->id;
        drain = fmt::format("{} {}", process.pid, process.start_id);
        for (const ExcludeGpu& rule : rules) drain += boinc::rule_text(rule);
        for (const StartedTask& task : started) drain += ' ' + task.id.name;
    }
    if (drain == host.record.edits.drain) return std::nullopt;
    const auto give = [&host, rules, drain] {
        host.record.edits.drain = "unknown";
        host.save();
        host.main.dir.executor->read_config(host.main.state, rules);
        host.record.edits.drain = drain;
        host.save();
    };
    if (rules.empty()) return Step{"Letting tasks start on every card", give};
    return Step{fmt::format("Keeping new tasks off {}, which has {}", to_string(rules.front().card),
                            count_of(started.size(), "task")),
                give};
}

// Until the files are changed the client may come back with either set of cards, so it has both.
Journal way_back_with(const Part& part, const ServiceSpec& service, const std::vector<Card>& after,
                      Findings* card_changes) {
    const std::set<CardId> leaving = plan::cards_given_up(part.host(), after);
    client::ClientState state = part.state;
    for (const StartedTask& task : started_on(leaving, state.files, state.active)) {
        if (card_changes == nullptr) throw wait_for_task({}, task, 1);
        add_finding(*card_changes, {FindingCode::card_changed, Severity::warning,
                                    fmt::format("{} was on {}, which its client no longer has",
                                                task.id.name, to_string(task.card)),
                                    "check that the task goes on"});
        std::erase_if(state.active, [&](const auto& active) { return active.id == task.id; });
    }
    // A client names no card where it has only one.
    for (client::ActiveTask& active : state.active) {
        with_task(state.host(), active.id, [&](const Project& project, const Task& task) {
            const auto card = present_card(project, task);
            if (active.cards.empty() && card) active.cards = {card->device_num};
        });
    }
    for (std::size_t i = 0; i < after.size(); ++i) {
        if (after[i].use == CardUse::used) state.files.host.cards[i].use = CardUse::used;
    }
    return restart::way_back(state, nullptr, service, card_changes);
}

Plan plan_for(DataDir& dir, const Host& host) {
    return plan::make_plan(host, dir.speeds.of(host.cards), dir.store.edit_history(Field::flops),
                           dir.options.policy, dir.context.clock.now());
}

void restart_now(SplitHost& host, Part& part, const RestartRequest& request) {
    DataDir& dir = part.dir;
    const bool may_change_cards = request.may_change_cards || dir.options.restart.allow_card_change;
    const bool changes_config = request.config != part.config;
    if (changes_config) client::require_writable(part.config_path());
    const ServiceSpec service = restart::check_restart(part.client(), part.state);
    part.client().check_edits(part.state.files, {});

    // Those checks can take seconds, in which a task may have started.
    const ProcessId checked = part.state.process->id;
    part.state = dir.read();
    if (!part.state.process || part.state.process->id != checked) return;
    const Journal way_back =
        way_back_with(part, service, cards_under(part.state.files, request.config),
                      may_change_cards ? &host.report.findings : nullptr);

    const auto change_files = [&](boinc::DataDirFiles& files) {
        dir.add_records(files.host);
        std::vector<Card> cards = cards_under(files, request.config);
        const auto late = started_on(plan::cards_given_up(files.host, cards), files, {});
        if (!late.empty() && !may_change_cards) throw wait_for_task(host.record, late.front(), 1);
        if (part.client().config_text() != part.config) {
            throw Error(Failure::deferred, part.config_path() + " was changed meanwhile",
                        "run this again");
        }
        request.while_stopped(files);
        if (changes_config) dir.executor->write_config({}, request.config);
        files.host.cards = std::move(cards);
        return boinc::Edits{.changes = plan_for(dir, files.host).changes};
    };
    const auto failure = dir.executor->then_finish(
        [&] { dir.executor->stop_and_edit(part.state, way_back, {}, change_files); });
    const restart::Effects& effects = dir.executor->effects();
    host.report.restarted = host.report.restarted || effects.restarted;
    if (!failure) {
        host.report.events.push_back(
            {EventKind::restart, fmt::format("restarted {} to {}", part.title(), request.purpose)});
    }
    if (part.name.empty()) host.report.plan.changes = effects.changes;
    if (failure) throw Error{*failure};
}

}  // namespace

std::set<CardId> failing_cards(const Part& part) {
    std::set<CardId> cards;
    for (const ExcludeGpu& failing : diagnosis_of(part).failing) cards.insert(failing.card);
    for (const report::RuleInForce& line : rules_in_force(part.dir, part.host())) {
        if (line.is_ours) cards.insert({line.rule.vendor.value(), line.rule.card.value()});
    }
    return cards;
}

NextStep drain(SplitHost& host, const std::string& config) {
    const Part& main = host.main;
    const std::vector<Card> remaining = cards_under(main.state.files, config);
    const std::set<CardId> leaving = plan::cards_given_up(main.host(), remaining);

    // While the queue is too long, every card must go on working through it.
    if (const auto queue = obstacle_in(main, remaining); !queue.reasons.empty()) {
        if (auto step = give_rules(host, {}, {})) return step;
        if (auto step = stop_new_tasks(host, queue.projects)) return step;
        throw Error(Failure::deferred,
                    fmt::format("every task is safe. BOINC must first work off some of its queue, "
                                "and fetches no more of that work meanwhile: {}",
                                fmt::join(first_few(queue.reasons), "; ")),
                    how_to_finish(host.record));
    }
    if (leaving.empty() || host.options.restart.allow_card_change) return std::nullopt;

    std::vector<StartedTask> started = started_on(leaving, main.state.files, main.state.active);
    std::ranges::stable_sort(started, {}, &StartedTask::is_running);
    std::vector<ExcludeGpu> rules = plan::drain_rules(main.host(), remaining);
    std::set<std::string> never_ending;  // their next tasks would start there too
    for (const StartedTask& task : started) {
        const ExcludeGpu rule{task.id.project, task.app, task.card};
        if (task.is_running && std::ranges::count(rules, rule) == 0) {
            never_ending.insert(task.id.project);
        }
    }
    // A rule would send a waiting task to another card.
    for (const StartedTask& task : started) {
        if (!task.is_running) std::erase(rules, ExcludeGpu{task.id.project, task.app, task.card});
    }
    if (auto step = give_rules(host, rules, started)) return step;
    if (auto step = stop_new_tasks(host, never_ending)) return step;
    if (!started.empty()) throw wait_for_task(host.record, started.front(), started.size());
    return std::nullopt;
}

NextStep end_drain(SplitHost& host) {
    if (auto step = give_rules(host, {}, {})) return step;
    if (host.record.edits.no_new_tasks.empty()) return std::nullopt;
    return Step{"Allowing new tasks again", [&host] {
                    for (const std::string& url : host.record.edits.no_new_tasks) {
                        host.main.client().set_no_new_tasks(url, false);
                    }
                    host.record.edits.no_new_tasks.clear();
                    host.save();
                }};
}

Step restart_step(SplitHost& host, Part& part, RestartRequest request) {
    os::Clock& clock = host.context.clock;
    Plan plan = plan_for(part.dir, part.host());
    plan.needs_restart = true;
    const plan::Decision decision = plan::decide(
        plan, part.host(), {.is_running = true, .is_calling_server = part.state.is_calling_server},
        {.trigger = plan::Trigger::any_change, .limits = host.options.policy}, clock.now());
    if (decision.action == plan::Action::restart) {
        std::string what = fmt::format("Restarting {} to {}", part.title(), request.purpose);
        return {std::move(what),
                [&host, &part, request = std::move(request)] { restart_now(host, part, request); }};
    }
    const Error& obstacle = decision.obstacle.value();
    // While we wait, we hold the lock that a rescue needs.
    if (!host.has_patience() || decision.at_stake > Seconds{}) {
        throw Error(Failure::deferred,
                    fmt::format("{} must be restarted, but {}", part.title(), obstacle.what()),
                    how_to_finish(host.record));
    }
    return {std::string{"Waiting, as "} + obstacle.what(), [&clock] { clock.wait(Seconds{1}); },
            true};
}

}  // namespace retime::commands
