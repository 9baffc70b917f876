#include <algorithm>
#include <nlohmann/json.hpp>

#include "clients.hpp"
#include "known_data_dirs.hpp"
#include "parts.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/os/identity.hpp"
#include "retime/os/worker.hpp"
#include "retime/watch/watch.hpp"

namespace retime::multi {
namespace {

using nlohmann::json;
using report::Report;

// Listing the processes costs far more than listing a split host's folders.
constexpr Seconds process_listing_interval{15};
constexpr Seconds folder_listing_interval{3};

// CBOR, unlike JSON, carries names that are not UTF-8.
std::string encode_outcome(const Report& report) {
    json outcome{{"changed", report.changed},
                 {"restarted", report.restarted},
                 {"running", report.client_was_running}};
    if (const auto& error = report.error) {
        outcome["error"] = {error->failure(), error->what(), error->remedy()};
    }
    std::string bytes;
    json::to_cbor(outcome, bytes);
    return bytes;
}

void add_outcome(const std::string& bytes, Report& report) {
    const json outcome = json::from_cbor(bytes);
    report.changed = report.changed || outcome.at("changed");
    report.restarted = report.restarted || outcome.at("restarted");
    report.client_was_running = outcome.at("running");
    report.error.reset();
    if (const auto error = outcome.find("error"); error != outcome.end()) {
        report.error = Error(error->at(0), error->at(1), error->at(2));
    }
}

class WatchProcess {
public:
    WatchProcess(const os::Path& data_dir, Events& events)
        : events_(events), report_{.data_dir = data_dir} {}

    // A watcher that died is replaced, and its successor finishes any open journal. One that gave
    // up would only do so again.
    void keep_running(const std::function<Report()>& watch) {
        if (worker_ && worker_->has_ended()) {
            collect();
            if (const auto& error = report_.error) {
                events_.emit({EventKind::failure, error->what(), report_.data_dir, error});
            }
        }
        if (worker_ || has_given_up_ || os::is_interrupted()) return;
        report_.error = failure_of([&] {
            worker_.emplace([&] {
                Report report;
                if (auto failure = failure_of([&] { report = watch(); })) report.error = failure;
                return encode_outcome(report);
            });
        });
    }

    bool has_given_up() const { return has_given_up_; }

    void dismiss() {
        if (worker_) worker_->dismiss();
    }

    Report final_report() {
        if (worker_) collect();
        return report_;
    }

private:
    void collect() {
        const auto outcome = worker_->answer();
        worker_.reset();
        if (outcome) {
            add_outcome(*outcome, report_);
            has_given_up_ = report_.error.has_value();
        } else {
            report_.error = Error(Failure::bug,
                                  "this client's watcher died, and another is started in its place",
                                  "unless someone killed it, please report this");
        }
    }

    Events& events_;
    Report report_;
    std::optional<os::Worker> worker_;
    bool has_given_up_ = false;
};

// Ends a watcher as a signal would, once `is_over` says so.
class ClockUntil : public os::Clock {
public:
    ClockUntil(os::Clock& clock, std::function<bool()> is_over)
        : clock_(clock), is_over_(std::move(is_over)) {}

    WallTime now() override { return clock_.now(); }
    Seconds monotonic() override { return clock_.monotonic(); }
    void sleep(Seconds time) override { clock_.sleep(time); }

    bool is_interrupted() override {
        has_ended_ = has_ended_ || is_over_();
        return has_ended_ || clock_.is_interrupted();
    }

    bool has_ended() const { return has_ended_ && !clock_.is_interrupted(); }

private:
    os::Clock& clock_;
    std::function<bool()> is_over_;
    bool has_ended_ = false;
};

Seams with_clock(const Seams& seams, os::Clock& clock) {
    return {seams.client_in, seams.prober, clock, seams.events, seams.launcher};
}

bool was_removed_by_join(const os::Path& data_dir) {
    std::error_code unknown;
    return client::main_dir_of(data_dir) && !std::filesystem::exists(data_dir, unknown) && !unknown;
}

Report watch_among(const std::set<os::Path>& data_dirs, const os::Path& own, const Seams& seams,
                   const commands::Options& options) {
    ClockUntil clock{seams.clock, [&] { return was_removed_by_join(own); }};
    std::list<OneClient> clients;
    clients.emplace_back(own, with_clock(seams, clock), options);
    for (const os::Path& other : data_dirs) {
        if (other != own) clients.emplace_back(other, seams, options);
    }
    for (const Finding& finding : share_out_settings(clients, options)) {
        seams.events.emit({EventKind::finding, finding.message, own});
    }
    OneClient& one = clients.front();
    one.context.is_handing_over = [&] { return clock.has_ended(); };
    one.options.clients.all = true;  // so that each line says which client it is about
    // A watcher pauses only its own client, and another's tasks would spoil the measurement.
    one.context.shares_its_cards = [&] {
        if (!options.clients.all) return is_split(client::main_dir_of(own).value_or(own));
        return client::all_clients().size() > 1 || !client::list_clients(own).unreachable.empty();
    };
    return watch::watch(one.context, one.options);
}

// A process for each client, and one more for each split host.
class Watchers {
public:
    Watchers(const Seams& seams, const commands::Options& options)
        : seams_(seams), options_(options) {}

    // `list` gives the clients, without those that `split` has added.
    std::vector<Report> run(const std::function<std::set<os::Path>()>& list) {
        const Seconds interval =
            options_.clients.all ? process_listing_interval : folder_listing_interval;
        const auto failure = failure_of([&] {
            while (keep_running(with_extra_clients(list()))) seams_.clock.wait(interval);
        });
        if (failure && !seams_.clock.is_interrupted()) throw Error{*failure};

        for (auto* processes : {&of_splits_, &of_clients_}) {
            for (auto& [data_dir, process] : *processes) process.dismiss();
        }
        std::vector<Report> reports;
        reports.reserve(of_clients_.size());
        for (auto& [data_dir, process] : of_clients_) {
            Report& report = reports.emplace_back(process.final_report());
            if (!of_splits_.contains(data_dir)) continue;
            const Report steps = of_splits_.at(data_dir).final_report();
            report.changed = report.changed || steps.changed;
            report.restarted = report.restarted || steps.restarted;
        }
        if (reports.empty()) reports.emplace_back();
        return reports;
    }

private:
    // False once every client's watcher has given up.
    bool keep_running(const std::set<os::Path>& data_dirs) {
        for (const os::Path& data_dir : data_dirs) {
            of_clients_.try_emplace(data_dir, data_dir, seams_.events);
            if (is_split(data_dir)) of_splits_.try_emplace(data_dir, data_dir, seams_.events);
        }
        std::erase_if(of_clients_, [](auto& entry) { return was_removed_by_join(entry.first); });
        for (auto& entry : of_clients_) {
            entry.second.keep_running(
                [&] { return watch_among(data_dirs, entry.first, seams_, options_); });
        }
        for (auto& entry : of_splits_) {
            entry.second.keep_running([&] {
                const OneClient main{entry.first, seams_, options_};
                return watch_split(main.context, main.options);
            });
        }
        return !std::ranges::all_of(of_clients_,
                                    [](auto& entry) { return entry.second.has_given_up(); });
    }

    const Seams& seams_;
    const commands::Options& options_;
    std::map<os::Path, WatchProcess> of_clients_;
    std::map<os::Path, WatchProcess> of_splits_;
};

}  // namespace

std::vector<Report> watch_all(const Seams& seams, const commands::Options& options) {
    Findings of_the_host;
    std::vector<Report> reports = Watchers{seams, options}.run([&] {
        const client::ClientList clients = list_known_clients(options.clients.data_dir);
        Findings warnings = unreachable_clients(clients);
        if (const auto warning =
                options.dry_run ? std::nullopt : remember_data_dirs(clients.data_dirs)) {
            warnings.push_back(*warning);
        }
        for (const Finding& warning : warnings) {
            if (std::ranges::count(of_the_host, warning.message, &Finding::message) > 0) continue;
            seams.events.emit({EventKind::finding, warning.message});
        }
        of_the_host = std::move(warnings);
        return clients.data_dirs;
    });
    reports.front().findings = of_the_host;
    return reports;
}

std::vector<Report> watch_host(const os::Path& data_dir, const Seams& seams,
                               const commands::Options& options) {
    Report alone;
    if (!is_split(data_dir)) {
        const os::ActingAs until_there_are_several{os::acting_credentials()};
        ClockUntil clock{seams.clock, [&] { return is_split(data_dir); }};
        OneClient one{data_dir, with_clock(seams, clock), options};
        one.context.is_handing_over = [&] { return clock.has_ended(); };
        alone = watch::watch(one.context, one.options);
        if (!clock.has_ended()) return {alone};
    }
    std::vector<Report> reports = Watchers{seams, options}.run([&] { return std::set{data_dir}; });
    reports.front().changed = reports.front().changed || alone.changed;
    reports.front().restarted = reports.front().restarted || alone.restarted;
    return reports;
}

}  // namespace retime::multi
