// Run times against their limits, as an SVG picture.
#include <fmt/core.h>
#include <tinyxml2.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "retime/model/text.hpp"
#include "retime/report/report.hpp"

namespace retime::report {
namespace {

constexpr double least_width = 900;
constexpr double margin = 24;
constexpr double top = 92;
constexpr double heading_height = 32;
constexpr double caption_height = 22;
constexpr double limits_height = 18;
constexpr double marks_height = 36;
constexpr double row_height = caption_height + limits_height + marks_height + 10;

// No font is at hand, so this is on the wide side.
constexpr double letter_width = 8;

// Told apart by shape too, for those who cannot by colour.
constexpr const char* style = R"(
text { font-family: sans-serif; font-size: 13px; fill: #222 } .title { font-size: 16px; font-weight: bold }
.heading { font-weight: bold } .note { fill: #555 } .axis { fill: #555; text-anchor: middle }
.band { fill: #f4f4f4 } .grid { stroke: #d8d8d8 }
.limit { stroke: #222; stroke-width: 2 } .our-limit { stroke: #007a58; stroke-width: 4 }
.limit-name, .our-limit-name { font-size: 12px } .our-limit-name { fill: #007a58 }
.succeeded { fill: #0072b2; fill-opacity: .55 } .saved { fill: #009e73; fill-opacity: .8 }
.running { fill: none; stroke: #0072b2 } .timed-out { stroke: #d55e00; stroke-width: 2.5 }
.failed { fill: #a02c6a; fill-opacity: .7 }
)";

double width_of(std::string_view text) {
    return letter_width * static_cast<double>(printable(text).size());
}

class Svg {
public:
    Svg(double width, double height) {
        open("svg", {{"xmlns", "http://www.w3.org/2000/svg"},
                     {"width", fmt::format("{}", width)},
                     {"height", fmt::format("{}", height)},
                     {"viewBox", fmt::format("0 0 {} {}", width, height)}});
        add("style", {}, style);
        add("rect", {{"width", "100%"}, {"height", "100%"}, {"fill", "white"}});
    }

    void label(double x, double y, const std::string& kind, std::string_view text,
               bool ends_at_x = false) {
        open("text", {{"x", rounded(x)}, {"y", rounded(y + 4.5)}, {"class", kind}});
        if (ends_at_x) printer_.PushAttribute("text-anchor", "end");
        printer_.PushText(printable(text).c_str());
        printer_.CloseElement();
    }

    void upright(double x, double from, double to, const char* kind) {
        add("path", {{"d", fmt::format("M{:.1f} {:.1f}V{:.1f}", x, from, to)}, {"class", kind}});
    }

    void box(double x, double y, double width, double height, const std::string& kind) {
        add("rect", {{"x", rounded(x)},
                     {"y", rounded(y)},
                     {"width", rounded(width)},
                     {"height", rounded(height)},
                     {"class", kind}});
    }

    void mark(double x, double y, TaskOutcome outcome, bool was_saved = false) {
        const std::string kind{was_saved ? "saved" : to_string(outcome)};
        if (was_saved) {
            add("path",
                {{"d", fmt::format("M{:.1f} {:.1f}l5 5l-5 5l-5 -5z", x, y - 5)}, {"class", kind}});
        } else if (outcome == TaskOutcome::timed_out) {
            add("path", {{"d", fmt::format("M{:.1f} {:.1f}l9 9m0 -9l-9 9", x - 4.5, y - 4.5)},
                         {"class", kind}});
        } else if (outcome == TaskOutcome::failed) {
            box(x - 3.5, y - 3.5, 7, 7, kind);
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
    Axis(const std::vector<RunGroup>& groups, double width) : length_(width - 2 * margin) {
        for (const RunGroup& group : groups) {
            for (const TaskRun& run : group.runs) {
                // A task that has only just started should not stretch the axis.
                if (run.outcome != TaskOutcome::running) {
                    least_ = std::min(least_, std::max(run.elapsed.count(), 1.0));
                }
                if (run.first_limit > Seconds{1})
                    least_ = std::min(least_, run.first_limit.count());
                most_ = std::max({most_, run.elapsed.count(), run.limit.count()});
            }
        }
        least_ = std::min(least_, most_ / 30) / 1.5;
        most_ *= 1.5;
    }

    double x_of(Seconds time) const {
        return margin + length_ * std::log(std::max(time.count(), least_) / least_) /
                            std::log(most_ / least_);
    }

    double right() const { return margin + length_; }

    // The grid behind one row's marks.
    void draw_band(Svg& svg, double y) const {
        svg.box(margin, y, length_, marks_height, "band");
        for (const auto& [seconds, name] : ticks) {
            if (has(seconds)) svg.upright(x_of(Seconds{seconds}), y, y + marks_height, "grid");
        }
    }

    void draw_scale(Svg& svg, double y) const {
        double free_from = 0;
        for (const auto& [seconds, name] : ticks) {
            const double x = x_of(Seconds{seconds});
            if (!has(seconds) || x - width_of(name) / 2 < free_from) continue;
            svg.label(x, y, "axis", name);
            free_from = x + width_of(name) / 2;
        }
    }

private:
    static constexpr std::pair<double, std::string_view> ticks[] = {
        {1, "1 s"},         {3, "3 s"},          {10, "10 s"},         {30, "30 s"},
        {60, "1 min"},      {180, "3 min"},      {600, "10 min"},      {1800, "30 min"},
        {3600, "1 h"},      {10800, "3 h"},      {28800, "8 h"},       {86400, "1 day"},
        {259200, "3 days"}, {864000, "10 days"}, {2592000, "30 days"}, {31536000, "1 year"}};

    bool has(double seconds) const { return seconds >= least_ && seconds <= most_; }

    double length_;
    double least_ = 1e12;
    double most_ = 60;
};

// The card, and what became of its tasks when.
std::string caption_of(const RunGroup& group) {
    std::string text = fmt::format("{} finished", group.count(TaskOutcome::succeeded));
    for (const auto& [count, what] : {std::pair{group.count_saved(), "of them saved"},
                                      {group.count(TaskOutcome::timed_out), "timed out"},
                                      {group.count(TaskOutcome::failed), "failed"},
                                      {group.count(TaskOutcome::running), "running"}}) {
        if (count > 0) text += fmt::format(", {} {}", count, what);
    }
    return fmt::format("{}; {}", text, dates_text(group.from(), group.to()));
}

std::string card_of(const RunGroup& group) {
    return group.card ? fmt::format("{} {}", to_string(*group.card), group.card_name)
                      : "card unknown";
}

// A record from release 0.1.0 has one limit, and does not say whose.
struct Limits {
    explicit Limits(const TaskRun& run)
        : is_boincs(run.first_limit > Seconds{}),
          first(is_boincs ? run.first_limit : run.limit),
          ours(run.limit > first * 1.01 ? run.limit : Seconds{}) {}

    bool is_boincs;
    Seconds first;
    Seconds ours;  // 0 if we did not raise it
};

// Names the newest limit of each kind: BOINC's to the left of its line, and ours to the right.
void name_limits(Svg& svg, const RunGroup& group, const Axis& axis, double y) {
    const auto raised =
        std::find_if(group.runs.rbegin(), group.runs.rend(),
                     [](const TaskRun& run) { return Limits{run}.ours > Seconds{}; });
    const Limits limits{raised == group.runs.rend() ? group.runs.back() : *raised};
    if (limits.first <= Seconds{}) return;
    const std::string first =
        (limits.is_boincs ? "BOINC's limit " : "limit ") + duration_text(limits.first);
    const std::string ours = "boinc-retime's limit " + duration_text(limits.ours);
    const bool has_ours = limits.ours > Seconds{};

    double first_ends = std::max(axis.x_of(limits.first), margin + width_of(first));
    const double ours_ends =
        std::min(std::max(axis.x_of(limits.ours), first_ends + 8) + width_of(ours), axis.right());
    if (has_ours) first_ends = std::min(first_ends, ours_ends - width_of(ours));
    svg.label(first_ends, y, "limit-name", first, true);
    if (!has_ours) return;
    const bool is_at_the_edge = ours_ends == axis.right();
    svg.label(is_at_the_edge ? ours_ends : ours_ends - width_of(ours), y, "our-limit-name", ours,
              is_at_the_edge);
}

void draw_row(Svg& svg, const RunGroup& group, const Axis& axis, double y) {
    svg.label(margin, y + caption_height / 2, "card", card_of(group));
    svg.label(axis.right(), y + caption_height / 2, "note", caption_of(group), true);
    y += caption_height;
    name_limits(svg, group, axis, y + limits_height / 2);
    y += limits_height;
    axis.draw_band(svg, y);

    // From oldest at the top to newest at the bottom, which also keeps equal times apart.
    const auto count = static_cast<double>(group.runs.size());
    for (std::size_t i = 0; i < group.runs.size(); ++i) {
        const TaskRun& run = group.runs[i];
        const Limits limits{run};
        const auto place = static_cast<double>(i);
        const double from = y + marks_height * place / count;
        const double to = from + std::max(marks_height / count, 2.0);
        if (limits.first > Seconds{}) svg.upright(axis.x_of(limits.first), from, to, "limit");
        if (limits.ours > Seconds{}) svg.upright(axis.x_of(limits.ours), from, to, "our-limit");
        if (run.outcome == TaskOutcome::unknown) continue;
        svg.mark(axis.x_of(run.elapsed), y + 4 + (marks_height - 8) * (place + 0.5) / count,
                 run.outcome, run.was_saved());
    }
}

void draw_legend(Svg& svg, const std::vector<RunGroup>& groups) {
    constexpr double y = top - 16;
    std::size_t saved = 0;
    for (const RunGroup& group : groups) saved += group.count_saved();
    double x = margin + 5;
    const auto name = [&](const std::string& text) {
        svg.label(x + 10, y, "legend", text);
        x += width_of(text) + 24;
    };
    for (const auto& [outcome, what] : {std::pair{TaskOutcome::succeeded, "finished"},
                                        {TaskOutcome::timed_out, "timed out"},
                                        {TaskOutcome::failed, "failed"},
                                        {TaskOutcome::running, "running"}}) {
        std::size_t count = 0;
        for (const RunGroup& group : groups) count += group.count(outcome);
        svg.mark(x, y, outcome);
        name(fmt::format("{} {}", count, what));
        if (outcome != TaskOutcome::succeeded) continue;
        svg.mark(x, y, outcome, true);
        name(fmt::format("{} of them saved: finished after BOINC's limit", saved));
    }
}

// Whether this is the first of its app version's rows, or with `step` 1 the last.
bool is_at_an_end(const std::vector<RunGroup>& groups, std::size_t i, int step = -1) {
    const std::size_t next = step < 0 ? i - 1 : i + 1;
    return next >= groups.size() || groups[next].title() != groups[i].title();
}

}  // namespace

std::string to_svg(const std::vector<RunGroup>& groups, const std::string& host) {
    constexpr double scale_height = 12;
    std::string title = "BOINC run times on " + host;
    double width = least_width;
    double height = top + margin;
    WallTime from = WallTime::max();
    WallTime to{};
    for (std::size_t i = 0; i < groups.size(); ++i) {
        const RunGroup& group = groups[i];
        width = std::max({width, 2 * margin + width_of(group.title()),
                          2 * margin + width_of(card_of(group) + caption_of(group))});
        height += row_height + (is_at_an_end(groups, i) ? heading_height + scale_height : 0);
        from = std::min(from, group.from());
        to = std::max(to, group.to());
    }
    if (!groups.empty()) title += ", " + dates_text(from, to);

    Svg svg{std::max(width, 2 * margin + 1.25 * width_of(title)), height};
    svg.label(margin, 24, "title", title);
    if (groups.empty()) {
        svg.label(margin, 48, "note", "No runs have been recorded yet.");
        return svg.finish();
    }
    svg.label(margin, 48, "note",
              "Each mark is a task's run time, on a logarithmic scale. In each row the oldest task "
              "is at the top.");
    draw_legend(svg, groups);
    const Axis axis{groups, width};
    double y = top;
    for (std::size_t i = 0; i < groups.size(); ++i) {
        if (is_at_an_end(groups, i)) {
            svg.label(margin, y + heading_height * 2 / 3, "heading", groups[i].title());
            y += heading_height;
        }
        draw_row(svg, groups[i], axis, y);
        y += row_height;
        if (!is_at_an_end(groups, i, 1)) continue;
        axis.draw_scale(svg, y + 2);
        y += scale_height;
    }
    return svg.finish();
}

}  // namespace retime::report
