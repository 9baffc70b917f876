#include "retime/boinc/state_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/boinc/cards.hpp"
#include "retime/boinc/names.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"

namespace retime::boinc {
namespace {

// The client's defaults: a week's work at 1 GFLOPS, and four times that.
constexpr double default_estimate = 7 * 86400 * giga;
constexpr double default_bound = 4 * default_estimate;

// Beyond these, a bound would no longer fit the 255 characters that the client reads of a number.
constexpr double greatest_quantity = 1e50;
constexpr double greatest_bound = 1e200;
constexpr double least_flops = 1e-3;

constexpr int files_downloaded = 2;

// At the closing tag, which is where an absent element would go.
template <class Unit>
XmlValue<Unit> placed(const XmlValue<double>& number, const Scanner& scanner) {
    return {Unit{number.value}, number.present() ? number.span : Span{scanner.token_start(), 0}};
}

void require_range(Scanner& scanner, const XmlValue<double>& number, double least, double greatest,
                   std::string_view name) {
    if (number.value >= least && number.value <= greatest) return;
    scanner.fail(number.span.offset,
                 fmt::format("<{}> is outside {:g} to {:g}", name, least, greatest));
}

// What a version and, from client 8.2, a workunit say about the hardware that they use.
class ResourceReader {
public:
    bool read(Scanner& scanner) {
        if (XmlValue<double> flops; scanner.read("flops", flops)) {
            if (flops.value <= 0) return true;  // as the client does
            require_range(scanner, flops, least_flops, greatest_quantity, "flops");
            flops_ = flops;
            return true;
        }
        if (scanner.at("coproc")) {
            std::string type;
            scanner.descendants([&] {
                return scanner.read("type", type) || scanner.read("count", resources_.gpus);
            });
            resources_.vendor = vendor_of_type(type);
            return described_ = true;
        }
        if (scanner.read("avg_ncpus", resources_.cpus)) {
            described_ = described_ || resources_.cpus > 0;
            return true;
        }
        return scanner.skip_text("cmdline");
    }

    bool described() const { return described_; }

    Resources finish(const Scanner& scanner) {
        resources_.flops = placed<Flops>(flops_, scanner);
        return resources_;
    }

private:
    Resources resources_;
    XmlValue<double> flops_;
    bool described_ = false;
};

Workunit read_workunit(Scanner& scanner) {
    Workunit workunit;
    XmlValue<double> estimate{default_estimate, {}};
    XmlValue<double> bound{default_bound, {}};
    ResourceReader resources;
    scanner.children([&] {
        return scanner.read("name", workunit.name) || scanner.read("app_name", workunit.app) ||
               scanner.read("rsc_fpops_est", estimate) || scanner.read("rsc_fpops_bound", bound) ||
               scanner.skip_text("command_line") || resources.read(scanner);
    });
    require_range(scanner, estimate, -greatest_quantity, greatest_quantity, "rsc_fpops_est");
    require_range(scanner, bound, -greatest_bound, greatest_bound, "rsc_fpops_bound");
    workunit.estimate = Ops{estimate.value};
    workunit.bound = placed<Ops>(bound, scanner);
    if (resources.described()) workunit.own_resources = resources.finish(scanner);
    return workunit;
}

bool read_suspension(Scanner& scanner, auto& task_or_project) {
    const std::size_t start = scanner.token_start();
    if (!scanner.read("suspended_via_gui", task_or_project.suspended)) return false;
    task_or_project.suspension = {start, scanner.token_end() - start};
    return true;
}

ResultRecord read_result(Scanner& scanner) {
    ResultRecord result;
    Task& task = result.task;
    task.record = scanner.token_start();
    int state = 0;
    bool reported = false;
    Seconds deadline{};
    Seconds completed{};
    Seconds received{};
    scanner.children([&] {
        return read_suspension(scanner, task) || scanner.read("name", task.name) ||
               scanner.read("wu_name", result.workunit) || scanner.read("state", state) ||
               scanner.read("platform", result.platform) ||
               scanner.read("version_num", result.version) ||
               scanner.read("plan_class", result.plan_class) ||
               scanner.read("report_deadline", deadline) ||
               scanner.read("received_time", received) ||
               scanner.read("ready_to_report", task.finished) ||
               scanner.read("got_server_ack", reported) ||
               scanner.read("exit_status", task.end.exit_status) ||
               scanner.read("final_elapsed_time", task.end.elapsed) ||
               scanner.read("completed_time", completed) || scanner.skip_text("stderr_out");
    });
    if (!task.suspended) task.suspension = {scanner.token_start(), 0};
    task.finished = task.finished || reported || state > files_downloaded;
    task.is_downloaded = state >= files_downloaded;
    task.deadline = WallTime{deadline};
    task.received = WallTime{received};
    task.end.at = WallTime{completed};
    return result;
}

ProjectRecord read_project(Scanner& scanner) {
    ProjectRecord record;
    Project& project = record.project;
    bool dont_use_dcf = false;
    scanner.children([&] {
        if (scanner.at("gui_urls")) {  // a server's own HTML, in RPC replies
            scanner.read_raw("</gui_urls>");
            return true;
        }
        return scanner.read("master_url", project.url) ||
               scanner.read("project_name", project.name) ||
               scanner.read("duration_correction_factor", project.dcf) ||
               scanner.read("dont_use_dcf", dont_use_dcf) || read_suspension(scanner, project) ||
               scanner.read("dont_request_more_work", project.no_new_tasks) ||
               scanner.read("non_cpu_intensive", record.non_cpu_intensive) ||
               scanner.read("anonymous_platform", project.had_app_info);
    });
    project.dcf = placed<double>(project.dcf, scanner);
    if (!project.suspended) project.suspension = {scanner.token_start(), 0};
    project.uses_dcf = !dont_use_dcf;
    if (project.name.empty()) project.name = project.url;
    return record;
}

class StateReader {
public:
    StateReader(std::string_view text, std::string_view origin) : scanner_(text), origin_(origin) {}

    StateRecord read() && {
        while (scanner_.next() && !scanner_.at("client_state")) {
            if (!scanner_.at("boinc_gui_rpc_reply")) scanner_.skip();
        }
        if (!scanner_.at("client_state")) scanner_.fail(0, "there is no <client_state>");
        scanner_.children([&] { return read_project_part() || read_host_part(); });
        if (const auto& problem = scanner_.problem()) reject_state(origin_, *problem);
        return std::move(state_);
    }

private:
    // These are siblings in the file, and belong to the project before them.
    bool read_project_part() {
        if (scanner_.at("project")) {
            state_.projects.push_back(read_project(scanner_));
            return true;
        }
        if (state_.projects.empty()) return false;
        ProjectRecord& owner = state_.projects.back();
        if (scanner_.at("workunit")) {
            count(workunits_);
            owner.project.workunits.push_back(read_workunit(scanner_));
        } else if (scanner_.at("result")) {
            count(results_);
            owner.results.push_back(read_result(scanner_));
        } else if (scanner_.at("app_version")) {
            count(versions_);
            owner.project.versions.push_back(read_app_version(scanner_));
        } else if (scanner_.at("app")) {
            owner.apps.push_back(read_app(scanner_));
        } else if (scanner_.at("file") || scanner_.at("file_info")) {
            owner.project.file_records.push_back(scanner_.token_start());
            scanner_.skip();
        } else {
            return false;
        }
        return true;
    }

    bool read_host_part() {
        if (scanner_.at("host_info")) {
            scanner_.descendants([&] {
                return scanner_.read("p_fpops", state_.cpu_speed.value) ||
                       read_card_summary(scanner_, state_.cards);
            });
        } else if (scanner_.at("active_task_set")) {
            scanner_.descendants([&] {
                if (scanner_.at("active_task")) read_active_task();
            });
        } else if (scanner_.at("proxy_info") || scanner_.at("global_preferences")) {
            scanner_.descendants([] {});
        } else {
            return scanner_.read("platform_name", state_.platform) ||
                   scanner_.read("core_client_major_version", state_.client_version[0]) ||
                   scanner_.read("core_client_minor_version", state_.client_version[1]) ||
                   scanner_.read("core_client_release", state_.client_version[2]);
        }
        return true;
    }

    void read_active_task() {
        std::string url;
        std::string name;
        Progress progress;
        scanner_.descendants([&] {
            return scanner_.read("project_master_url", url) || scanner_.read("result_name", name) ||
                   scanner_.read("slot", progress.slot) ||
                   scanner_.read("checkpoint_elapsed_time", progress.saved) ||
                   scanner_.read("checkpoint_fraction_done", progress.fraction_done);
        });
        progress.elapsed = progress.fraction_done_at = progress.saved;
        progress.fraction_saved = progress.fraction_done;
        for (ProjectRecord& record : state_.projects) {
            if (comparable_url(record.project.url) != comparable_url(url)) continue;
            const auto result = std::ranges::find(
                record.results, name, [](const ResultRecord& r) -> auto& { return r.task.name; });
            if (result != record.results.end()) result->task.progress = progress;
        }
    }

    void count(std::size_t& tally) const {
        if (++tally <= most_tasks) return;
        throw Error(Failure::bad_input,
                    fmt::format("{} holds more than the limit of {} tasks", origin_, most_tasks),
                    "set the projects to \"No new tasks\" until the queue is shorter");
    }

    Scanner scanner_;
    std::string_view origin_;
    StateRecord state_;
    std::size_t workunits_ = 0;
    std::size_t results_ = 0;
    std::size_t versions_ = 0;
};

}  // namespace

AppRecord read_app(Scanner& scanner) {
    AppRecord app;
    scanner.children([&] {
        return scanner.read("name", app.name) || scanner.read("sporadic", app.sporadic) ||
               scanner.read("non_cpu_intensive", app.non_cpu_intensive);
    });
    return app;
}

AppVersion read_app_version(Scanner& scanner) {
    AppVersion version;
    ResourceReader resources;
    scanner.children([&] {
        if (scanner.at("file_ref")) {
            std::string name;
            bool is_main = false;
            scanner.children([&] {
                return scanner.read("file_name", name) || scanner.read("main_program", is_main);
            });
            version.files.insert(is_main ? version.files.begin() : version.files.end(),
                                 std::move(name));
            return true;
        }
        return scanner.read("app_name", version.app) ||
               scanner.read("version_num", version.number) ||
               scanner.read("plan_class", version.plan_class) ||
               scanner.read("platform", version.platform) || resources.read(scanner);
    });
    version.resources = resources.finish(scanner);
    return version;
}

std::optional<ParseError> reason_to_ignore(std::string_view text) {
    // The client looks for both tags a line at a time, in pieces of at most this size.
    constexpr std::size_t piece = 255;
    constexpr std::string_view closing = "</client_state>";
    const auto first = text.substr(0, std::min(text.find('\n'), piece));
    if (text.empty()) return ParseError{1, "the file is empty"};
    if (text.find_first_not_of('\0') == std::string_view::npos) {
        return ParseError{1, "the file holds only zero bytes, as after a power cut"};
    }
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        return ParseError{1, "the file is saved as UTF-16"};
    }
    if (!contains(first, "<client_state>")) {
        return ParseError{1, contains(first, "<?xml")
                                 ? "an XML declaration stands where <client_state> must be"
                                 : "the first line is not <client_state>"};
    }
    const std::size_t end = text.rfind(closing);
    if (end == std::string_view::npos) {
        return ParseError{line_at(text, text.size()), "the file is cut off before </client_state>"};
    }
    const std::size_t column = end - (text.rfind('\n', end) + 1);
    if (end < first.size() || column % piece + closing.size() > piece) {
        return ParseError{line_at(text, end), "</client_state> needs a line of its own"};
    }
    return std::nullopt;
}

StateRecord parse_state(std::string_view text, std::string_view origin) {
    if (text.starts_with("\xef\xbb\xbf")) {
        reject_state(origin,
                     {1, "the file starts with a byte-order mark, so the client loads no tasks"});
    }
    return StateReader{text, origin}.read();
}

void reject_state(std::string_view origin, const ParseError& problem,
                  const std::optional<std::string>& remedy) {
    throw Error(Failure::bad_input,
                fmt::format("{}, line {}: {}", origin, problem.line, problem.cause),
                remedy.value_or(
                    "do not start or restart the client on this file, or it may discard its tasks. "
                    "With the client stopped, mend that line, and save as plain text without a "
                    "byte-order mark"),
                FindingCode::state_file_ignored);
}

}  // namespace retime::boinc
