#include "retime/commands/setup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "retime/commands/protection.hpp"
#include "retime/model/text.hpp"

namespace retime::commands {
namespace {

using report::Report;
using ServiceState = client::WatcherService::State;

// The watcher matters more than the measurement, which it makes itself before its first restart.
constexpr Seconds longest_wait_to_measure{120};
constexpr Seconds longest_wait_for_the_watcher{60};

constexpr const char* follow_the_findings =
    "Follow the advice above, then run: sudo boinc-retime setup";

class Setup {
public:
    Setup(const SetupContext& context, const Options& options)
        : context_(context), options_(options) {}

    std::vector<Report> run() && {
        const std::optional<Error> failure = failure_of([&] {
            look();
            if (!can_restart()) return;
            measure();
            if (turn_on_the_watcher()) wait_for_the_watcher();
        });
        if (reports_.empty()) reports_.emplace_back();
        for (Report& report : reports_) conclude(report, failure);
        add_findings(reports_.front().findings, findings_);
        reports_.front().steps = std::move(steps_);
        return std::move(reports_);
    }

private:
    void look() { reports_ = context_.run(status, options_); }

    template <class Test>
    bool is_true_of_all(const Test& test) const {
        return std::ranges::all_of(reports_, [&](const Report& report) {
            return report.protection && std::invoke(test, *report.protection);
        });
    }

    bool are_all_watched() const { return is_true_of_all(&report::Protection::watcher_running); }

    void tell(std::string text) { steps_.push_back({std::move(text)}); }
    void foretell(std::string text) { steps_.push_back({std::move(text), true}); }

    bool can_restart() {
        if (!is_true_of_all([](const auto&) { return true; })) return false;  // status has failed
        // Only doctor asks whether a new client would find the cards.
        const Report diagnosis = report::summary_of(context_.run(doctor, options_));
        if (diagnosis.error) throw Error{*diagnosis.error};
        const auto is_obstacle = [&](const Finding& finding) {
            // The watcher may be restarting it. If it stays silent, status says so.
            const bool is_silent = finding.code == FindingCode::client_unreachable &&
                                   finding.severity == Severity::info;
            return prevents_a_restart(finding) && !(is_silent && are_all_watched());
        };
        std::ranges::copy_if(diagnosis.findings, std::back_inserter(findings_), is_obstacle);
        if (!findings_.empty()) {
            tell("BOINC cannot be restarted safely, so nothing was changed.");
            stop_because("BOINC cannot be restarted safely", follow_the_findings);
            return false;
        }
        tell(std::ranges::all_of(reports_, &Report::client_was_running)
                 ? "BOINC can be restarted safely when a task needs more time."
                 : "BOINC is not running, so whether it can be restarted was not checked. Once it "
                   "runs, `sudo boinc-retime status` will say.");
        return true;
    }

    // Those in use, over all clients, of which `test` is true.
    template <class Test>
    std::size_t count_cards(const Test& test) const {
        std::size_t count = 0;
        for (const Report& report : reports_) {
            for (const report::Device& card : report.devices) {
                if (card.use == CardUse::used && card.speed && test(card)) ++count;
            }
        }
        return count;
    }

    void measure() {
        const auto is_rated = [](const auto& card) {
            return card.speed->source == Source::nominal;
        };
        const std::size_t untried =
            count_cards([&](const auto& card) { return is_rated(card) && !card.was_tried; });
        if (untried > 0 && options_.dry_run) {
            return foretell(fmt::format("Would pause GPU work for some seconds, to measure {}.",
                                        count_of(untried, "card")));
        }
        if (const auto failure = untried > 0 ? run_probe() : std::nullopt) {
            return tell(fmt::format(
                "The cards were not measured: {}. BOINC's own rating of them serves meanwhile. To "
                "try again later, run: sudo boinc-retime probe",
                failure->what()));
        }
        if (const std::size_t rated = count_cards(is_rated); rated > 0) {
            tell(
                fmt::format("{} could not be measured. BOINC's own rating serves instead, until "
                            "real tasks have shown the speed.",
                            count_of(rated, "card")));
        } else if (untried > 0) {
            tell(fmt::format("Measured {}.", count_of(untried, "card")));
        } else {
            tell("No card needs measuring.");
        }
    }

    std::optional<Error> run_probe() {
        Options options = options_;
        options.restart.wait = std::min(options.restart.wait, longest_wait_to_measure);
        for (const Report& report : reports_) {
            options.restart.wait = std::min(options.restart.wait,
                                            report.next_run_within.value_or(options.restart.wait));
        }
        std::optional<Error> failure = report::summary_of(context_.run(probe, options)).error;
        if (failure &&
            (failure->failure() == Failure::left_stopped || context_.clock.is_interrupted())) {
            throw Error{*failure};
        }
        has_changed_ = !failure;
        look();
        return failure;
    }

    // Says whether there is a watcher to wait for.
    bool turn_on_the_watcher() {
        const ServiceState state = context_.service.state();
        const bool is_running = state == ServiceState::on || state == ServiceState::on_until_reboot;
        if (are_all_watched() && !is_running) {
            tell(
                "A watcher is already running, so no other was started. See that it starts again "
                "after a reboot.");
            return true;
        }
        if (state == ServiceState::on) {
            tell("The watcher is already on, and starts with the computer.");
            return true;
        }
        const bool has_schedule =
            is_true_of_all([](const auto& protection) { return protection.schedule.has_value(); });
        if (const auto obstacle = obstacle_to_the_service(state)) {
            tell(fmt::format("The watcher was not turned on, as {}.", obstacle->what()));
            // A schedule that works is protection too.
            if (!is_true_of_all(&report::Protection::is_protected)) {
                stop_because("no watcher is running", obstacle->remedy());
            }
            return false;
        }
        warn_of_passing_settings();
        if (options_.dry_run) {
            foretell("Would turn on the watcher, and have it start with the computer.");
            return false;
        }
        context_.service.turn_on();
        has_changed_ = true;
        tell("Turned on the watcher, which from now on starts with the computer.");
        if (has_schedule) tell("Your timer or cron job for fix goes on, but is no longer needed.");
        return true;
    }

    std::optional<Error> obstacle_to_the_service(ServiceState state) const {
        const auto obstacle = [](const std::string& why, std::string remedy) {
            return Error(Failure::unavailable, why, std::move(remedy));
        };
        if (state == ServiceState::no_systemd) {
            return obstacle("this computer does not run systemd", how_to_watch_by_hand());
        }
        if (state == ServiceState::not_installed) {
            return obstacle(fmt::format("systemd has no {}", client::watcher_unit),
                            "Install the .deb, or unpack the archive into /usr/local, then run: "
                            "sudo boinc-retime setup");
        }
        if (state == ServiceState::masked) {
            return obstacle("someone has masked its service",
                            "Run `sudo systemctl unmask boinc-retime-watch`, then: sudo "
                            "boinc-retime setup");
        }
        if (!context_.service.is_ours_to_change()) {
            return obstacle("only root may do that", "Run: sudo boinc-retime setup");
        }
        // The check that BOINC can be restarted would not hold for the watcher.
        if (context_.passing_settings.contains("stop-command")) {
            return obstacle(
                "it would not have your stop-command and start-command",
                "Put both into /etc/boinc-retime.conf, then run: sudo boinc-retime setup");
        }
        return std::nullopt;
    }

    std::string how_to_watch_by_hand() const {
        std::string watch = "boinc-retime watch";
        if (options_.clients.all) watch += " --all";
        if (const auto& folder = options_.clients.data_dir) {
            watch += " --data-dir " + shell_word(folder->native());
        }
        std::vector<std::string> other_keys;
        for (const std::string& key : context_.passing_settings) {
            if (key != "all" && key != "data-dir") other_keys.push_back("--" + key);
        }
        return fmt::format(
            "Start the watcher with `sudo setsid --fork {} --quiet`{}, and have your init system "
            "or "
            "container run that at every start. Then check with: sudo boinc-retime status",
            watch, other_keys.empty() ? "" : fmt::format(" (add your {})", listed(other_keys)));
    }

    void warn_of_passing_settings() {
        const std::set<std::string>& keys = context_.passing_settings;
        if (keys.empty()) return;
        findings_.push_back(
            {FindingCode::setting_not_kept, Severity::warning,
             fmt::format("the watcher reads only /etc/boinc-retime.conf, so it will run without "
                         "the {} that you gave to setup",
                         listed({keys.begin(), keys.end()})),
             "put what the watcher needs into that file, then run: sudo systemctl restart "
             "boinc-retime-watch"});
    }

    void wait_for_the_watcher() {
        const auto has_begun = [&] {
            return is_true_of_all([](const auto& protection) {
                return protection.watcher_running && !protection.watcher_is_starting;
            });
        };
        if (has_begun() || options_.dry_run) return;
        context_.events.step("Waiting for the watcher's first check");
        const auto look_again = [&] {
            look();
            return has_begun();
        };
        context_.clock.wait_until(look_again, longest_wait_for_the_watcher, Seconds{1});
        if (are_all_watched()) return;
        stop_because("the watcher's service is on, but is not watching every client",
                     "`sudo journalctl -u boinc-retime-watch` says why. With several clients, put "
                     "`all = true` into /etc/boinc-retime.conf. Then run: sudo systemctl restart "
                     "boinc-retime-watch");
    }

    // This says more than status can.
    void stop_because(const std::string& reason, const std::string& remedy) {
        for (Report& report : reports_) {
            if (!report.protection) continue;
            report.protection->reason = reason;
            report.protection->remedy = remedy;
        }
    }

    void conclude(Report& report, const std::optional<Error>& failure) const {
        report.dry_run = options_.dry_run;
        report.changed = has_changed_;
        // A running watcher is the remedy for these, and that is what this command is for.
        for (Findings* findings : {&report.findings, &report.plan.findings}) {
            std::erase_if(*findings, [](const Finding& finding) {
                return finding.code == FindingCode::watcher_stopped ||
                       finding.code == FindingCode::estimate_off;
            });
        }
        if (!report.error) report.error = failure;
        if (report.error || options_.dry_run || report.protection->is_protected()) return;
        const report::Protection& protection = *report.protection;
        report.error =
            Error(Failure::unavailable, "this host is not protected: " + protection.reason,
                  protection.remedy.empty() ? follow_the_findings : protection.remedy);
    }

    const SetupContext& context_;
    const Options& options_;
    std::vector<Report> reports_;
    std::vector<report::SetupStep> steps_;
    Findings findings_;
    bool has_changed_ = false;
};

}  // namespace

std::vector<Report> setup(const SetupContext& context, const Options& options) {
    return Setup{context, options}.run();
}

}  // namespace retime::commands
