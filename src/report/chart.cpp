#include "retime/report/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "retime/model/text.hpp"

namespace retime::report {
namespace {

constexpr double width = 900;
constexpr double left = 230;
constexpr double right = width - 30;
constexpr double top = 56;
constexpr double heading_height = 30;
constexpr double row_height = 34;

// Told apart by shape too, for those who cannot by colour.
constexpr std::string_view style = R"(<style>
text { font: 13px sans-serif; fill: #222 } .heading { font-weight: bold; stroke: white; stroke-width: 8; paint-order: stroke }
.axis { fill: #666; text-anchor: middle }
.grid { stroke: #e4e4e4 } .limit { stroke: #222; stroke-width: 2 } .succeeded { fill: #0072b2; fill-opacity: .55 }
.running { fill: none; stroke: #0072b2 } .timed-out { stroke: #d55e00; stroke-width: 2.5 } .failed { fill: #999 }
</style>
)";

std::string xml_text(std::string_view text) {
    std::string safe;
    for (const char c : printable(text)) {
        safe += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
    }
    return safe;
}

std::string label(double x, double y, std::string_view kind, std::string_view text) {
    return fmt::format("<text x='{:.1f}' y='{:.1f}' class='{}'>{}</text>\n", x, y + 4.5, kind,
                       xml_text(text));
}

std::string upright(double x, double from, double to, std::string_view kind) {
    return fmt::format("<path d='M{:.1f} {:.1f}V{:.1f}' class='{}'/>\n", x, from, to, kind);
}

std::string mark(double x, double y, TaskOutcome ending) {
    if (ending == TaskOutcome::timed_out) {
        return fmt::format("<path d='M{:.1f} {:.1f}l9 9m0 -9l-9 9' class='timed-out'/>\n", x - 4.5,
                           y - 4.5);
    }
    if (ending == TaskOutcome::failed) {
        return fmt::format("<rect x='{:.1f}' y='{:.1f}' width='7' height='7' class='failed'/>\n",
                           x - 3.5, y - 3.5);
    }
    return fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='3.5' class='{}'/>\n", x, y,
                       to_string(ending));
}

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

    std::string draw(double bottom) const {
        constexpr std::pair<double, std::string_view> ticks[] = {
            {1, "1 s"},         {3, "3 s"},          {10, "10 s"},        {30, "30 s"},
            {60, "1 min"},      {180, "3 min"},      {600, "10 min"},     {1800, "30 min"},
            {3600, "1 h"},      {10800, "3 h"},      {28800, "8 h"},      {86400, "1 day"},
            {259200, "3 days"}, {864000, "10 days"}, {2592000, "30 days"}};
        std::string svg;
        for (const auto& [seconds, name] : ticks) {
            if (seconds < least_ || seconds > most_) continue;
            svg += upright(x_of(Seconds{seconds}), top, bottom, "grid") +
                   label(x_of(Seconds{seconds}), bottom + 14, "axis", name);
        }
        return svg;
    }

private:
    double least_ = 1e12;
    double most_ = 60;
};

std::string row(const RunGroup& group, const Axis& axis, double y) {
    constexpr std::size_t longest_label = 30;
    const auto name =
        group.card ? fmt::format("{} {}", to_string(*group.card), group.card_name) : "card unknown";
    std::string svg = label(24, y, "card", name.substr(0, longest_label));
    std::set<long> limits;
    for (const TaskRun& run : group.runs) {
        if (run.limit > Seconds{0}) limits.insert(std::lround(axis.x_of(run.limit)));
    }
    for (const long x : limits) svg += upright(static_cast<double>(x), y - 14, y + 14, "limit");
    // From oldest at the top to newest at the bottom, which also keeps equal times apart.
    const double step = 20.0 / static_cast<double>(group.runs.size() + 1);
    y -= 10;
    for (const TaskRun& run : group.runs) {
        y += step;
        if (run.outcome != TaskOutcome::unknown)
            svg += mark(axis.x_of(run.elapsed), y, run.outcome);
    }
    return svg;
}

std::string legend() {
    constexpr double y = 26;
    constexpr std::pair<TaskOutcome, std::string_view> entries[] = {
        {TaskOutcome::succeeded, "finished"},
        {TaskOutcome::running, "running"},
        {TaskOutcome::timed_out, "timed out"},
        {TaskOutcome::failed, "failed"}};
    std::string svg = label(12, y, "heading", "Run times against their limits");
    double x = 380;
    for (const auto& [ending, name] : entries) {
        svg += mark(x, y, ending) + label(x + 10, y, "legend", name);
        x += 100;
    }
    return svg + upright(x, y - 9, y + 9, "limit") + label(x + 10, y, "legend", "time limit");
}

}  // namespace

std::string to_svg(const std::vector<RunGroup>& groups) {
    const Axis axis{groups};
    std::string rows;
    std::string heading;
    double y = top;
    for (const RunGroup& group : groups) {
        auto title =
            fmt::format("{}: {}", group.project_name,
                        group.version.empty() ? "earlier tasks, from the job log" : group.version);
        if (title != heading) {
            rows += label(12, y + heading_height / 2, "heading", heading = std::move(title));
            y += heading_height;
        }
        rows += row(group, axis, y + row_height / 2);
        y += row_height;
    }
    if (groups.empty()) {
        rows = label(12, y += heading_height, "card", "No runs have been recorded yet.");
    }
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} "
        "{1}'>\n{2}"
        "<rect width='100%' height='100%' fill='white'/>\n{3}{4}{5}</svg>\n",
        width, y + 34, style, legend(), groups.empty() ? "" : axis.draw(y), rows);
}

}  // namespace retime::report
