#include <algorithm>
#include <nlohmann/json.hpp>

#include "clients.hpp"
#include "known_data_dirs.hpp"
#include "retime/os/worker.hpp"
#include "retime/watch/watch.hpp"

namespace retime::multi {
namespace {

using nlohmann::json;
using report::Report;

constexpr Seconds listing_interval{15};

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

Report watch_among(const std::set<os::Path>& data_dirs, const os::Path& own, const Seams& seams,
                   const commands::Options& options) {
    std::list<OneClient> clients;
    clients.emplace_back(own, seams, options);
    for (const os::Path& other : data_dirs) {
        if (other != own) clients.emplace_back(other, seams, options);
    }
    for (const Finding& finding : share_out_settings(clients, options)) {
        seams.events.emit({EventKind::finding, finding.message, own});
    }
    OneClient& one = clients.front();
    // A watcher pauses only its own client, and another's tasks would spoil the measurement.
    one.context.shares_its_cards = [&] {
        return client::all_clients().size() > 1 || !client::list_clients(own).unreachable.empty();
    };
    return watch::watch(one.context, one.options);
}

}  // namespace

std::vector<Report> watch_all(const Seams& seams, const commands::Options& options) {
    std::map<os::Path, WatchProcess> watchers;
    Findings of_the_host;
    const auto have_all_given_up = [&] {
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
        for (const os::Path& data_dir : clients.data_dirs) {
            watchers.try_emplace(data_dir, data_dir, seams.events);
        }
        for (auto& entry : watchers) {
            entry.second.keep_running(
                [&] { return watch_among(clients.data_dirs, entry.first, seams, options); });
        }
        return std::ranges::all_of(watchers,
                                   [](auto& entry) { return entry.second.has_given_up(); });
    };
    const auto failure = failure_of([&] {
        while (!have_all_given_up()) seams.clock.wait(listing_interval);
    });
    if (failure && !seams.clock.is_interrupted()) throw Error{*failure};

    for (auto& [data_dir, watcher] : watchers) watcher.dismiss();
    std::vector<Report> reports;
    reports.reserve(watchers.size());
    for (auto& [data_dir, watcher] : watchers) reports.push_back(watcher.final_report());
    if (reports.empty()) reports.emplace_back();
    reports.front().findings = of_the_host;
    return reports;
}

}  // namespace retime::multi
