// Run times against their limits, as an SVG picture.
#include <fmt/core.h>
#include <tinyxml2.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "retime/model/text.hpp"
#include "retime/report/report.hpp"

namespace retime::report {
namespace {

constexpr double width = 900;
constexpr double left = 230;
constexpr double right = width - 30;
constexpr double top = 56;
constexpr double heading_height = 30;
constexpr double row_height = 34;

// Told apart by shape too, for those who cannot by colour.
constexpr const char* style = R"(
text { font: 13px sans-serif; fill: #222 } .heading { font-weight: bold; stroke: white; stroke-width: 8; paint-order: stroke }
.axis { fill: #666; text-anchor: middle }
.grid { stroke: #e4e4e4 } .limit { stroke: #222; stroke-width: 2 } .succeeded { fill: #0072b2; fill-opacity: .55 }
.running { fill: none; stroke: #0072b2 } .timed-out { stroke: #d55e00; stroke-width: 2.5 } .failed { fill: #999 }
)";

class Svg {
public:
    explicit Svg(double height) {
        open("svg", {{"xmlns", "http://www.w3.org/2000/svg"},
                     {"width", fmt::format("{}", width)},
                     {"height", fmt::format("{}", height)},
                     {"viewBox", fmt::format("0 0 {} {}", width, height)}});
        add("style", {}, style);
        add("rect", {{"width", "100%"}, {"height", "100%"}, {"fill", "white"}});
    }

    void label(double x, double y, const char* kind, std::string_view text) {
        add("text", {{"x", rounded(x)}, {"y", rounded(y + 4.5)}, {"class", kind}}, printable(text));
    }

    void upright(double x, double from, double to, const char* kind) {
        add("path", {{"d", fmt::format("M{:.1f} {:.1f}V{:.1f}", x, from, to)}, {"class", kind}});
    }

    void mark(double x, double y, TaskOutcome outcome) {
        const std::string kind{to_string(outcome)};
        if (outcome == TaskOutcome::timed_out) {
            add("path", {{"d", fmt::format("M{:.1f} {:.1f}l9 9m0 -9l-9 9", x - 4.5, y - 4.5)},
                         {"class", kind}});
        } else if (outcome == TaskOutcome::failed) {
            add("rect", {{"x", rounded(x - 3.5)},
                         {"y", rounded(y - 3.5)},
                         {"width", "7"},
                         {"height", "7"},
                         {"class", kind}});
        } else {
            add("circle", {{"cx", rounded(x)}, {"cy", rounded(y)}, {"r", "3.5"}, {"class", kind}});
        }
    }

    std::string finish() {
        printer_.CloseElement();
        return printer_.CStr();
    }

private:
    using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

    static std::string rounded(double position) { return fmt::format("{:.1f}", position); }

    void open(const char* name, Attributes attributes) {
        printer_.OpenElement(name);
        for (const auto& [key, value] : attributes) printer_.PushAttribute(key, value.c_str());
    }

    void add(const char* name, Attributes attributes, const std::string& text = {}) {
        open(name, attributes);
        if (!text.empty()) printer_.PushText(text.c_str());
        printer_.CloseElement();
    }

    tinyxml2::XMLPrinter printer_;
};

class Axis {
public:
    explicit Axis(const std::vector<RunGroup>& groups) {
        for (const RunGroup& group : groups) {
            for (const TaskRun& run : group.runs) {
                // A task that has only just started should not stretch the axis.
                if (run.outcome != TaskOutcome::running) {
                    least_ = std::min(least_, std::max(run.elapsed.count(), 1.0));
                }
                most_ = std::max({most_, run.elapsed.count(), run.limit.count()});
            }
        }
        least_ = std::min(least_, most_ / 30) / 1.5;
        most_ *= 1.5;
    }

    double x_of(Seconds time) const {
        return left + (right - left) * std::log(std::max(time.count(), least_) / least_) /
                          std::log(most_ / least_);
    }

    void draw(Svg& svg, double bottom) const {
        constexpr std::pair<double, std::string_view> ticks[] = {
            {1, "1 s"},         {3, "3 s"},          {10, "10 s"},        {30, "30 s"},
            {60, "1 min"},      {180, "3 min"},      {600, "10 min"},     {1800, "30 min"},
            {3600, "1 h"},      {10800, "3 h"},      {28800, "8 h"},      {86400, "1 day"},
            {259200, "3 days"}, {864000, "10 days"}, {2592000, "30 days"}};
        for (const auto& [seconds, name] : ticks) {
            if (seconds < least_ || seconds > most_) continue;
            svg.upright(x_of(Seconds{seconds}), top, bottom, "grid");
            svg.label(x_of(Seconds{seconds}), bottom + 14, "axis", name);
        }
    }

private:
    double least_ = 1e12;
    double most_ = 60;
};

void draw_row(Svg& svg, const RunGroup& group, const Axis& axis, double y) {
    constexpr std::size_t longest_label = 30;
    const auto name =
        group.card ? fmt::format("{} {}", to_string(*group.card), group.card_name) : "card unknown";
    svg.label(24, y, "card", name.substr(0, longest_label));
    std::set<long> limits;
    for (const TaskRun& run : group.runs) {
        if (run.limit > Seconds{0}) limits.insert(std::lround(axis.x_of(run.limit)));
    }
    for (const long x : limits) svg.upright(static_cast<double>(x), y - 14, y + 14, "limit");
    // From oldest at the top to newest at the bottom, which also keeps equal times apart.
    const double step = 20.0 / static_cast<double>(group.runs.size() + 1);
    y -= 10;
    for (const TaskRun& run : group.runs) {
        y += step;
        if (run.outcome != TaskOutcome::unknown) svg.mark(axis.x_of(run.elapsed), y, run.outcome);
    }
}

void draw_legend(Svg& svg) {
    constexpr double y = 26;
    constexpr std::pair<TaskOutcome, std::string_view> entries[] = {
        {TaskOutcome::succeeded, "finished"},
        {TaskOutcome::running, "running"},
        {TaskOutcome::timed_out, "timed out"},
        {TaskOutcome::failed, "failed"}};
    svg.label(12, y, "heading", "Run times against their limits");
    double x = 380;
    for (const auto& [outcome, name] : entries) {
        svg.mark(x, y, outcome);
        svg.label(x + 10, y, "legend", name);
        x += 100;
    }
    svg.upright(x, y - 9, y + 9, "limit");
    svg.label(x + 10, y, "legend", "time limit");
}

// One for each group; empty where it comes under the same heading as the group before.
std::vector<std::string> headings_of(const std::vector<RunGroup>& groups) {
    std::vector<std::string> headings;
    std::string last;
    for (const RunGroup& group : groups) {
        const auto title =
            fmt::format("{}: {}", group.project_name,
                        group.version.empty() ? "earlier tasks, from the job log" : group.version);
        headings.push_back(std::exchange(last, title) == title ? "" : title);
    }
    return headings;
}

}  // namespace

std::string to_svg(const std::vector<RunGroup>& groups) {
    const std::vector<std::string> headings = headings_of(groups);
    double bottom = top + (groups.empty() ? heading_height : 0);
    for (const std::string& heading : headings) {
        bottom += row_height + (heading.empty() ? 0 : heading_height);
    }

    Svg svg{bottom + 34};
    draw_legend(svg);
    if (groups.empty()) {
        svg.label(12, bottom, "card", "No runs have been recorded yet.");
        return svg.finish();
    }
    const Axis axis{groups};
    axis.draw(svg, bottom);
    double y = top;
    for (std::size_t i = 0; i < groups.size(); ++i) {
        if (!headings[i].empty()) {
            svg.label(12, y + heading_height / 2, "heading", headings[i]);
            y += heading_height;
        }
        draw_row(svg, groups[i], axis, y + row_height / 2);
        y += row_height;
    }
    return svg.finish();
}

}  // namespace retime::report
