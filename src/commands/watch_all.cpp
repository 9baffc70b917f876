#include "watch_all.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/worker.hpp"
#include "retime/report/log.hpp"
#include "roster.hpp"
#include "share.hpp"

namespace retime::commands {
namespace {

constexpr Seconds census_interval{15};

std::string outcome_of(const report::Report& report) {
    std::string flags =
        fmt::format("{:d}{:d}{:d}\n", report.changed, report.restarted, report.client_was_running);
    if (!report.error) return flags;
    return fmt::format("{}{}\n{}\n{}", flags, static_cast<int>(report.error->failure()),
                       printable(report.error->remedy()), report.error->what());
}

void add_outcome(std::string_view outcome, report::Report& report) {
    const std::string_view flags = take_until(outcome, '\n');
    report.changed = report.changed || flags.at(0) == '1';
    report.restarted = report.restarted || flags.at(1) == '1';
    report.client_was_running = flags.at(2) == '1';
    report.error.reset();
    if (const auto code = parse_number<int>(take_until(outcome, '\n'))) {
        const std::string remedy{take_until(outcome, '\n')};
        report.error = Error(static_cast<Failure>(*code), std::string{outcome}, remedy);
    }
}

class Post {
public:
    explicit Post(Share share)
        : share_(std::move(share)),
          log_(!share_.options.quiet && !share_.options.json, share_.report.data_dir) {}

    // A watcher that died is replaced, and its successor finishes any open journal. One that gave
    // up would only do so again.
    void keep_manned() {
        if (worker_ && worker_->has_ended()) {
            collect();
            if (share_.report.error) log_.tell(share_.report);
        }
        if (worker_ || has_given_up_ || os::is_interrupted()) return;
        share_.report.error = failure_of([&] {
            worker_.emplace([&] {
                report::Report& report = share_.report;
                report.error = failure_of([&] { watch(share_.options, report); });
                return outcome_of(report);
            });
        });
    }

    bool has_given_up() const { return has_given_up_; }

    void dismiss() {
        if (worker_) worker_->dismiss();
    }

    report::Report final_report() {
        if (worker_) collect();
        return share_.report;
    }

private:
    void collect() {
        const auto outcome = worker_->answer();
        worker_.reset();
        if (outcome) {
            add_outcome(*outcome, share_.report);
            has_given_up_ = share_.report.error.has_value();
        } else {
            share_.report.error = Error(Failure::bug, "its watcher died",
                                        "unless someone killed it, please report this");
        }
    }

    Share share_;
    report::Log log_;
    std::optional<os::Worker> worker_;
    bool has_given_up_ = false;
};

}  // namespace

std::vector<report::Report> watch_all(const Options& options, const report::Report& blank) {
    std::map<os::Path, Post> posts;
    const report::Log log{!options.quiet && !options.json, ""};
    Findings of_the_host;
    const auto make_rounds = [&] {
        const client::ClientList clients = census_with_roster(options.data_dir);
        Findings warnings = strays_of(clients);
        if (const auto warning = options.dry_run ? std::nullopt : enrol(clients.folders)) {
            warnings.push_back(*warning);
        }
        for (const Finding& warning : warnings) {
            if (std::ranges::count(of_the_host, warning.message, &Finding::message) > 0) continue;
            log.say(warning.message);
        }
        of_the_host = std::move(warnings);
        for (Share& share : shares_of(clients, options, blank)) {
            const os::Path folder = share.report.data_dir;
            posts.try_emplace(folder, std::move(share));
        }
        for (auto& [folder, post] : posts) post.keep_manned();
        return std::ranges::all_of(posts, [](auto& entry) { return entry.second.has_given_up(); });
    };
    const auto failure = failure_of([&] {
        while (!os::wait_until(make_rounds, std::chrono::hours{24}, census_interval)) {
        }
    });
    if (failure && !os::is_interrupted()) throw Error{*failure};

    for (auto& [folder, post] : posts) post.dismiss();
    std::vector<report::Report> reports;
    reports.reserve(posts.size());
    for (auto& [folder, post] : posts) reports.push_back(post.final_report());
    if (reports.empty()) reports.push_back(blank);
    reports.front().findings = of_the_host;
    return reports;
}

}  // namespace retime::commands
