#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "retime/model/text.hpp"
#include "retime/report/monitoring.hpp"
#include "totals.hpp"

namespace retime::report {
namespace {

class Labels {
public:
    Labels with(std::string_view name, std::string_view value) const {
        Labels more = *this;
        more.text_ += fmt::format("{}{}=\"", text_.empty() ? "" : ",", name);
        for (const char c : printable(value)) {
            if (c == '"' || c == '\\') more.text_ += '\\';
            more.text_ += c;
        }
        more.text_ += '"';
        return more;
    }

    const std::string& text() const { return text_; }

private:
    std::string text_;
};

// A series must not appear twice, yet two things can have the same labels: one version of an app on
// two platforms, or names that differ only in how they would be shown. So values are merged.
enum class Merge { sum, least };

struct Metric {
    std::string_view name;
    std::string_view help;
    Merge merge = Merge::least;
};

namespace metric {

constexpr Metric up{"up", "1 if status could read the client's files, else 0."};
constexpr Metric exit_code{"exit_code", "The exit code of status, which says why it could not."};
constexpr Metric client_running{"client_running", "1 if the client is running, else 0."};
constexpr Metric card_used{"card_used", "1 if the client gives the card tasks, else 0."};
constexpr Metric card_fp32{"card_fp32_flops", "Single-precision operations a second."};
constexpr Metric card_fp64{"card_fp64_flops", "Double-precision operations a second."};
constexpr Metric card_memory{"card_memory_bytes_per_second", "Memory bandwidth."};
constexpr Metric least_headroom{"least_headroom_ratio",
                                "The least time limit over expected run time of any task."};
constexpr Metric tasks_at_risk{"tasks_at_risk", "Tasks whose time limit is too short."};
constexpr Metric fix_due{"fix_due_seconds", "How long a fix for the tasks at risk can wait."};
constexpr Metric app_tasks{"app_tasks", "The app version's unfinished tasks.", Merge::sum};
constexpr Metric app_tasks_at_risk{"app_tasks_at_risk", "The app version's tasks at risk.",
                                   Merge::sum};
constexpr Metric app_headroom{"app_headroom_ratio",
                              "The least headroom of the app version's tasks on the card."};
constexpr Metric findings{"findings", "Findings with this code.", Merge::sum};
constexpr Metric restarts{"restarts_total", "Restarts of the client by boinc-retime."};
constexpr Metric last_success{"last_success_timestamp_seconds",
                              "When fix or a pass of watch last succeeded; 0 if none ever has."};
constexpr Metric is_protected{"protected", "1 if a watcher or a schedule protects the tasks."};
constexpr Metric watcher_running{"watcher_running", "1 if a watcher is running, else 0."};
constexpr Metric tasks_saved{"tasks_saved_total", "Tasks that outlived the limit they came with."};
constexpr Metric tasks_to_be_aborted{"tasks_to_be_aborted",
                                     "Tasks at risk that need more time than their limit."};

}  // namespace metric

// Gathers samples, since the format wants those of one metric together.
class Exposition {
public:
    void add(const Metric& metric, const Labels& labels, std::optional<double> value) {
        if (!value || !std::isfinite(*value)) return;
        auto family = std::ranges::find(families_, &metric, &Family::metric);
        if (family == families_.end()) family = families_.insert(family, {&metric});
        const auto [sample, is_new] = family->samples.emplace(labels.text(), *value);
        if (is_new) return;
        double& held = sample->second;
        held = metric.merge == Merge::sum ? held + *value : std::min(held, *value);
    }

    std::string text() const {
        std::string text;
        for (const auto& [metric, samples] : families_) {
            const std::string name = fmt::format("boinc_retime_{}", metric->name);
            text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, metric->help,
                                name.ends_with("_total") ? "counter" : "gauge");
            for (const auto& [labels, value] : samples) {
                text += fmt::format("{}{{{}}} {}\n", name, labels, value);
            }
        }
        return text;
    }

private:
    struct Family {
        const Metric* metric;
        std::map<std::string, double> samples;
    };

    std::vector<Family> families_;
};

void add_card(Exposition& out, const Labels& client, const Device& device) {
    const Labels card = client.with("card", device.id).with("name", device.name);
    out.add(metric::card_used, card, device.use == CardUse::used);
    if (!device.speed) return;
    const Speed& speed = *device.speed;
    const Labels sourced = card.with("source", to_string(speed.source));
    out.add(metric::card_fp32, sourced, speed.fp32.value);
    if (speed.fp64) out.add(metric::card_fp64, sourced, speed.fp64->value);
    out.add(metric::card_memory, sourced, speed.bytes_per_second);
}

void add_app(Exposition& out, const Labels& client, const AppHeadroom& app) {
    const Labels version = client.with("project", app.project)
                               .with("project_name", app.project_name)
                               .with("app", app.version);
    out.add(metric::app_tasks, version, app.tasks);
    out.add(metric::app_tasks_at_risk, version, app.tasks_at_risk);
    for (const auto& [card, outlook] : app.cards) {
        out.add(metric::app_headroom, version.with("card", to_string(card)), outlook.headroom);
    }
}

void add_client(Exposition& out, const Report& report) {
    const Labels client = Labels{}.with("data_dir", report.data_dir);
    const Totals totals = totals_of({&report, 1});
    out.add(metric::up, client, !report.error);
    out.add(metric::exit_code, client,
            report.error ? static_cast<int>(report.error->failure()) : 0);
    out.add(metric::restarts, client, totals.restarts);
    out.add(metric::tasks_saved, client, totals.tasks_saved);
    out.add(metric::is_protected, client, totals.is_protected);
    if (report.protection) {
        out.add(metric::watcher_running, client, report.protection->watcher_running);
    }
    if (report.restart_stats) {
        const WallTime last = totals.last_success.value_or(WallTime{});
        out.add(metric::last_success, client, std::floor(last.time_since_epoch().count()));
    }
    for (const Finding& finding : report.all_findings()) {
        out.add(
            metric::findings,
            client.with("code", to_string(finding.code)).with("level", to_string(finding.severity)),
            1);
    }
    if (!has_judged_tasks(report)) return;

    out.add(metric::client_running, client, report.client_was_running);
    out.add(metric::tasks_at_risk, client, totals.tasks_at_risk);
    out.add(metric::tasks_to_be_aborted, client,
            std::ranges::count_if(report.plan.risks, &Risk::will_be_aborted));
    out.add(metric::least_headroom, client, totals.least_headroom);
    if (report.next_run_within) out.add(metric::fix_due, client, report.next_run_within->count());
    for (const Device& device : report.devices) add_card(out, client, device);
    for (const AppHeadroom& app : report.plan.apps) add_app(out, client, app);
}

}  // namespace

std::string to_prometheus(std::span<const Report> reports) {
    Exposition out;
    for (const Report& report : reports) add_client(out, report);
    return out.text();
}

}  // namespace retime::report
