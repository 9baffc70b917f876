#include "retime/boinc/job_log.hpp"

#include "retime/model/text.hpp"

namespace retime::boinc {
namespace {

constexpr std::size_t key_length = 4;

std::optional<double> positive_after(std::string_view line, std::size_t key) {
    if (key == std::string_view::npos) return std::nullopt;
    line.remove_prefix(key + key_length);
    const auto value = parse_number<double>(take_until(line, ' '));
    return value && *value > 1e-6 && *value < 1e50 ? value : std::nullopt;
}

// <time> ue <estimate> ct <cpu> fe <rsc_fpops_est> nm <name> et <elapsed> es <status>
std::optional<LoggedJob> parse_line(std::string_view line) {
    // A name may hold anything, so the fields before it are found from the left, and those after
    // it from the right.
    const auto estimated = positive_after(line, line.find(" ue "));
    const auto work = positive_after(line, line.find(" fe "));
    const auto elapsed = positive_after(line, line.rfind(" et "));
    const std::size_t status = line.rfind(" es ");
    const bool failed =
        status != std::string_view::npos && status > line.rfind(" et ") && !line.ends_with(" es 0");
    if (!estimated || !work || !elapsed || failed) return std::nullopt;
    auto name = line.substr(0, line.rfind(" et "));
    name.remove_prefix(std::min(name.find(" nm "), name.size()));
    const auto time = parse_number<double>(take_until(line, ' '));
    return LoggedJob{Ops{*work}, Flops{*work / *estimated}, Seconds{*elapsed},
                     std::string{name.substr(std::min(key_length, name.size()))},
                     WallTime{Seconds{time.value_or(0)}}};
}

}  // namespace

std::vector<LoggedJob> parse_job_log(std::string_view text, std::size_t count) {
    std::vector<LoggedJob> jobs;
    while (!text.empty()) {
        if (const auto job = parse_line(trimmed(take_until(text, '\n')))) jobs.push_back(*job);
    }
    if (jobs.size() > count) {
        jobs.erase(jobs.begin(), jobs.end() - static_cast<std::ptrdiff_t>(count));
    }
    return jobs;
}

}  // namespace retime::boinc
