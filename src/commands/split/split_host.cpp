#include "split_host.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/boinc/names.hpp"
#include "retime/boinc/split_settings.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/commands/event_log.hpp"
#include "retime/model/text.hpp"
#include "retime/restart/checks.hpp"
#include "retime/store/split_record.hpp"

namespace retime::commands {

std::string Part::title() const {
    return name.empty() ? "the main client" : "the client for the " + name;
}

CardOwners::CardOwners(const SplitRecord& record, const boinc::DataDirFiles& main_files,
                       std::string_view main_config)
    : users_config(boinc::without_split_options(main_config, record.edits.ignored,
                                                record.edits.allowed_multiple_clients_before)) {
    const boinc::ClientConfig config = boinc::parse_client_config(users_config);
    for (const Card& card : main_files.host.cards) {
        if (config.no_gpus || config.ignored.contains(card.id)) continue;
        cards.push_back(card);
        owners[card.id] = "";
    }
    for (const ExtraClient& extra : record.extras) {
        for (const CardId card : plan::cards_of_kind(extra.kind, cards)) owners[card] = extra.name;
    }
}

std::vector<Card> CardOwners::of(const std::string& name) const {
    std::vector<Card> own = cards;
    std::erase_if(own, [&](const Card& card) { return owners.at(card.id) != name; });
    return own;
}

std::set<CardId> CardOwners::ids_of(const std::string& name) const {
    std::set<CardId> ids;
    for (const Card& card : of(name)) ids.insert(card.id);
    return ids;
}

std::set<CardId> CardOwners::allowed_by(const boinc::ClientConfig& config) const {
    std::set<CardId> ids;
    for (const Card& card : cards) {
        if (!config.ignored.contains(card.id)) ids.insert(card.id);
    }
    return ids;
}

SplitHost::OpenClient::OpenClient(const Context& of_main, const os::Path& data_dir,
                                  const Options& options, Access access)
    : client(of_main.launcher.client_in(data_dir)),
      context{*client, of_main.prober, of_main.clock, of_main.events},
      dir(context, options, access) {}

SplitHost::SplitHost(DataDir& main_dir, SplitRecord stored, report::Report& of_run)
    : context(main_dir.context),
      options(main_dir.options),
      report(of_run),
      record(std::move(stored)),
      main{main_dir, ""},
      options_of_extras_(options),
      deadline_(context.clock.monotonic() + options.restart.wait) {
    options_of_extras_.matches_settings = false;
}

void SplitHost::open(const std::string& name) {
    const Access access = main.dir.is_dry_run() ? Access::read_only : Access::read_write;
    open_.try_emplace(name, context, data_dir_of(name), options_of_extras_, access);
    extras.push_back({open_.at(name).dir, name});
}

void SplitHost::close(const std::string& name) {
    extras.remove_if([&](const Part& part) { return part.name == name; });
    open_.erase(name);
}

void SplitHost::read() {
    const auto read_part = [&](Part& part) {
        part.dir.executor->recover(false);
        part.state = part.dir.read();
        part.config = part.client().config_text();
        add_findings(report.findings, part.dir.executor->effects().findings);
    };
    read_part(main);
    for (const ExtraClient& extra : record.extras) {
        if (!open_.contains(extra.name) && os::name_exists(data_dir_of(extra.name))) {
            open(extra.name);
        }
    }
    std::ranges::for_each(extras, read_part);
}

void SplitHost::take_steps(NextStep (*next)(SplitHost&)) {
    constexpr int most_attempts = 3;
    report.has_steps_left = true;
    int attempts = 0;
    for (std::string last; !is_finished; read()) {
        const NextStep step = next(*this);
        if (!step) break;
        if (main.dir.is_dry_run()) return;
        attempts = step->what == last ? attempts + 1 : step->is_a_wait ? attempts : 1;
        if (attempts > most_attempts) {
            throw Error(Failure::unavailable,
                        fmt::format("every task is safe, but this step has no lasting effect: {}",
                                    step->what),
                        "that client's log says why. `boinc-retime join --yes` goes back to one "
                        "client");
        }
        if (!step->is_a_wait) last = step->what;
        context.clock.throw_if_interrupted();
        context.events.step(step->what);
        std::optional<Error> failure = failure_of(step->take);
        for (const Part& extra : extras) {
            if (auto worse = failure_of([&] { extra.dir.executor->finish(); })) failure = worse;
        }
        if (failure) throw Error{*failure};
        report.changed = report.changed || !step->is_a_wait;
    }
    report.has_steps_left = false;
}

void SplitHost::save() {
    client::make_split_dir(main.data_dir());
    store::write_split_record(client::split_record_of(main.data_dir()), record);
    report.changed = true;
}

os::Path SplitHost::data_dir_of(const std::string& name) const {
    return client::split_dir_of(main.data_dir()) / name;
}

ExtraClient& SplitHost::record_of(const Part& extra) {
    return *std::ranges::find(record.extras, extra.name, &ExtraClient::name);
}

Part* SplitHost::find_extra(const std::string& name) {
    const auto found = std::ranges::find(extras, name, &Part::name);
    return found == extras.end() ? nullptr : &*found;
}

std::optional<SplitRecord> read_record(const os::Path& main_dir) {
    if (auto record = store::read_split_record(client::split_record_of(main_dir))) return record;
    // With its record lost, a host can only be joined.
    SplitRecord lost{.is_joining = true, .edits = {.allowed_multiple_clients_before = true}};
    for (const os::Path& data_dir : client::extra_data_dirs(main_dir)) {
        lost.extras.push_back(
            {.name = data_dir.filename(), .is_verified = true, .is_online = true});
    }
    return lost.extras.empty() ? std::nullopt : std::optional{lost};
}

std::vector<report::Part> parts_of(const SplitRecord& record, const CardOwners& owners,
                                   const os::Path& main_dir) {
    std::vector<report::Part> parts{{main_dir, record.port, owners.of(""), record.tasks_per_card}};
    for (const ExtraClient& extra : record.extras) {
        parts.push_back({client::split_dir_of(main_dir) / extra.name, extra.port,
                         owners.of(extra.name), extra.tasks_per_card});
    }
    return parts;
}

int port_of(const std::optional<client::ClientProcess>& process) {
    constexpr int usual_port = 31416;
    int port = usual_port;
    for (std::size_t i = 1; process && i < process->arguments.size(); ++i) {
        if (!boinc::is_flag(process->arguments[i - 1], "gui_rpc_port")) continue;
        port = parse_number<std::uint16_t>(process->arguments[i]).value_or(port);
    }
    return port;
}

void log_events(const Context& context, const Options& options, report::Report& report) {
    if (report.events.empty()) return;
    for (Event& event : report.events) event.time = context.clock.now();
    EventLog log{context, options};
    log.queue(report.events);
    log.add();
    add_findings(report.findings, log.findings());
}

void require_running_main_client(const SplitHost& host) {
    if (host.main.state.process) return;
    throw Error(
        Failure::unavailable,
        "every task is safe, but BOINC is not running, so it can be neither split nor joined",
        "start BOINC, then run this again");
}

NextStep wait_for_answers(SplitHost& host) {
    constexpr Seconds time_to_answer{60};
    os::Clock& clock = host.context.clock;
    const auto wait_for = [&](const Part& part) -> NextStep {
        const auto& failure = part.state.rpc_failure;
        if (!failure) return std::nullopt;
        if (failure->failure() != Failure::unavailable ||
            abs(clock.now() - part.state.process->started) > time_to_answer) {
            throw Error(failure->failure(), fmt::format("{}: {}", part.title(), failure->what()),
                        failure->remedy());
        }
        return Step{"Waiting for " + part.title(), [&clock] { clock.wait(Seconds{0.2}); }, true};
    };
    for (const Part& extra : host.extras) {
        if (auto step = wait_for(extra)) return step;
    }
    return wait_for(host.main);
}

int free_port(SplitHost& host) {
    constexpr int ports_to_try = 20;
    constexpr int highest_port = 65535;
    const int first = port_of(host.main.state.process) + 1;
    const int last = std::min(first + ports_to_try - 1, highest_port);
    for (int port = first; port <= last; ++port) {
        if (std::ranges::count(host.record.extras, port, &ExtraClient::port) == 0 &&
            host.context.launcher.is_port_free(port)) {
            return port;
        }
    }
    throw Error(Failure::unavailable,
                fmt::format("every task is safe, but another client needs a port, and none from {} "
                            "to {} is free",
                            first, last),
                "`sudo ss -ltnp` shows which programs have them");
}

Step start_step(SplitHost& host, Part& extra) {
    return {"Starting " + extra.title(), [&host, &extra] {
                // A start could make it discard tasks.
                restart::check_files(extra.state);
                int& port = host.record_of(extra).port;
                if (port == 0 || !host.context.launcher.is_port_free(port)) {
                    port = free_port(host);
                    host.save();
                }
                host.context.launcher.start(extra.data_dir(), port);
            }};
}

}  // namespace retime::commands
