// Settings in cc_config.xml and app_config.xml that the client passes over. A file that it cannot
// read to the end is reported as it is read, as config-unreadable.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <numeric>

#include "checks.hpp"
#include "known_tags.hpp"
#include "retime/boinc/names.hpp"
#include "retime/model/text.hpp"
#include "retime/model/url.hpp"

namespace retime::doctor {
namespace {

using boinc::Element;

constexpr std::size_t most_findings_for_a_file = 10;

// The client reads a text of ours a moment before it is in the file.
constexpr Seconds time_to_write_a_file{30};

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), std::size_t{0});
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

// The name that `wrong` is a slip for, if any.
std::optional<std::string> likely_meant(const std::string& wrong,
                                        const std::set<std::string>& names) {
    constexpr std::size_t longest_name = 256;
    constexpr std::size_t telling_prefix = 8;  // as in use_all_coprocessors
    std::optional<std::string> best;
    std::size_t least = longest_name;
    if (wrong.size() > longest_name) return best;
    for (const std::string& name : names) {
        const std::size_t distance = edit_distance(lower_case(wrong), lower_case(name));
        const bool is_close =
            (distance <= 2 && 2 * distance < name.size()) ||
            (name.size() > telling_prefix && wrong.starts_with(name.substr(0, telling_prefix)));
        if (!is_close || distance >= least) continue;
        best = name;
        least = distance;
    }
    return best;
}

// The last, as that is the one that the client keeps.
const Element* child_of(const Element& parent, std::string_view name) {
    const auto found = std::find_if(parent.children.rbegin(), parent.children.rend(),
                                    [&](const Element& child) { return child.name == name; });
    return found == parent.children.rend() ? nullptr : &*found;
}

std::string text_in(const Element& parent, std::string_view name) {
    const Element* child = child_of(parent, name);
    return child == nullptr ? "" : child->text;
}

std::string element_text(std::string_view name, std::string_view value) {
    return fmt::format("<{0}>{1}</{0}>", name, boinc::escaped(value));
}

// As the client reads it: "+1" and "0x10" are numbers, and "true" and "0,5" are not.
std::optional<double> number_in(const Element& element, TagKind kind) {
    if (element.closes_itself) return kind == TagKind::flag ? std::optional{1.0} : std::nullopt;
    if (element.text.empty() && kind == TagKind::flag) return std::nullopt;
    char* end = nullptr;
    const double value = kind == TagKind::real
                             ? std::strtod(element.text.c_str(), &end)
                             : static_cast<double>(std::strtol(element.text.c_str(), &end, 0));
    return *end == '\0' ? std::optional{value} : std::nullopt;
}

// The checks that both files share.
class SettingsFile {
public:
    SettingsFile(const DoctorInput& input, const os::File& file, Findings& findings)
        : input_(input), file_(file), findings_(findings) {}

    // Its root, if the client reads the file at all.
    std::optional<Element> check_tags(std::string_view root_name) {
        auto root = boinc::parse_elements(file_.text);
        if (!root || root->name != root_name) return std::nullopt;
        check_children(*root);
        check_that_it_was_read();
        return root;
    }

    // `what` is a clause, and `change` an order.
    void report(const Element& at, const std::string& what, const std::string& change,
                Severity severity = Severity::warning) {
        const std::string place = fmt::format("{}, line {}", file_.path.native(), at.line);
        const bool is_told = std::ranges::any_of(input_.files.findings, [&](const Finding& other) {
            return other.message.starts_with(place + ':');
        });
        if (is_told || ++reported_ > most_findings_for_a_file) return;
        findings_.push_back(
            {.code = FindingCode::setting_ignored,
             .severity = severity,
             .message = fmt::format("{}: {}", place, what),
             .remedy = fmt::format("in {}, {}; then run boinccmd --read_cc_config", place, change),
             .subject = fmt::format("{} {}", file_.path.native(), what)});
    }

private:
    // NOLINTNEXTLINE(misc-no-recursion): known tags lie at most three deep
    void check_children(const Element& parent) {
        for (const Element& child : parent.children) {
            const auto known = std::ranges::find_if(known_tags(), [&](const KnownTag& tag) {
                return tag.parent == parent.name && tag.name == child.name;
            });
            if (known == known_tags().end()) {
                report_unknown(parent, child);
            } else if (known->kind == TagKind::parent) {
                check_children(child);
            } else if (known->kind != TagKind::unchecked) {
                check_value(parent, child, *known);
            }
            if (reported_ > most_findings_for_a_file) return;
        }
    }

    void report_unknown(const Element& parent, const Element& child) {
        const bool is_cc_config = file_.path.filename() == "cc_config.xml";
        if (!is_cc_config && is_server_option(child.name)) return;  // it has a finding of its own
        std::set<std::string> siblings;
        std::vector<std::string> homes;
        for (const KnownTag& tag : known_tags()) {
            if (tag.parent == parent.name) siblings.emplace(tag.name);
            if (tag.name == child.name) homes.push_back(home_of(tag));
        }
        const std::string what =
            fmt::format("the client ignores <{}> in <{}>", child.name, parent.name);
        const auto meant = likely_meant(child.name, siblings);
        if (!homes.empty()) {
            report(child, what, fmt::format("move it into {}", fmt::join(homes, ", or ")));
        } else if (meant) {
            report(child, what, fmt::format("write <{0}> and </{0}> instead", *meant));
        } else if (input_.host().client_version <= newest_known_client && !is_left_over(child)) {
            report(child, what + ", as it has no such setting", "take it out");
        }
    }

    // The Manager writes every option that its own version has, with its default.
    static bool is_left_over(const Element& element) {
        return !element.closes_itself && element.children.empty() &&
               number_in(element, TagKind::real).value_or(1) <= 0;
    }

    static std::string home_of(const KnownTag& tag) {
        if (tag.parent == "gpu_versions") return "an <app>'s <gpu_versions> in app_config.xml";
        if (tag.parent == "exclude_gpu") {
            return "an <exclude_gpu> in cc_config.xml, which is the one way to choose an app's "
                   "cards";
        }
        return fmt::format("<{}> in {}_config.xml", tag.parent,
                           tag.parent.starts_with("app") ? "app" : "cc");
    }

    void check_value(const Element& parent, const Element& child, const KnownTag& tag) {
        const ClientVersion& client = input_.host().client_version;
        const Element& last = *child_of(parent, child.name);
        if (client != ClientVersion{} && client < tag.since) {
            if (is_left_over(child)) return;
            report(child,
                   fmt::format("the client ignores <{}>, as it is {} and the setting came with {}",
                               child.name, fmt::join(client, "."), fmt::join(tag.since, ".")),
                   "take it out, or upgrade the client");
        } else if (!child.children.empty()) {
            report(child,
                   fmt::format("the client ignores <{}>, as it holds another tag", child.name),
                   "leave only its value between its tags");
        } else if (tag.kind != TagKind::text && !number_in(child, tag.kind)) {
            const auto [wanted, example] = tag.kind == TagKind::flag ? std::pair{"0 or 1", "1"}
                                           : tag.kind == TagKind::integer
                                               ? std::pair{"one whole number", "1"}
                                               : std::pair{"a number", "0.5"};
            report(
                child,
                fmt::format("the client ignores <{}>, as its value is not {}", child.name, wanted),
                "write it like " + element_text(child.name, example));
        } else if (!tag.repeats && &last != &child && last.text != child.text) {
            report(child,
                   fmt::format("this <{}> has no effect, as the one on line {} replaces it",
                               child.name, last.line),
                   parent.name == "exclude_gpu"
                       ? "give each card and app an <exclude_gpu> of its own"
                       : "keep only one of them");
        }
    }

    void check_that_it_was_read() {
        if (!input_.config_read_at ||
            file_.status.changed() < *input_.config_read_at + time_to_write_a_file) {
            return;
        }
        findings_.push_back(
            {.code = FindingCode::setting_ignored,
             .message = fmt::format("{} has changed since the client read it", file_.path.native()),
             .remedy = "run boinccmd --read_cc_config",
             .subject = file_.path.native()});
    }

    const DoctorInput& input_;
    const os::File& file_;
    Findings& findings_;
    std::size_t reported_ = 0;
};

// People list apps that a project may send later, so only a likely slip is worth a warning.
// `taken` are the names that have settings of their own.
bool check_app_name(SettingsFile& file, const Project& project, const Element& name,
                    const std::set<std::string>& taken) {
    std::set<std::string> apps;
    for (const AppVersion& version : project.versions) apps.insert(version.app);
    if (apps.contains(name.text)) return true;
    if (apps.empty()) return false;
    const std::string what = fmt::format("{} has sent no app called {}, so the client ignores this",
                                         project.name, name.text);
    const auto meant = likely_meant(name.text, apps);
    if (meant && !taken.contains(*meant)) {
        file.report(name, what, "write " + element_text(name.name, *meant));
    } else {
        file.report(name, what,
                    fmt::format("unless the project will send that app later, name one of {}",
                                listed({apps.begin(), apps.end()})),
                    Severity::info);
    }
    return false;
}

class CcConfigCheck {
public:
    CcConfigCheck(const DoctorInput& input, Findings& findings)
        : input_(input), file_(input, *input.files.cc_config, findings) {}

    void run() && {
        const auto root = file_.check_tags("cc_config");
        if (!root) return;
        for (const Element& options : root->children) {
            if (options.name != "options") continue;
            for (const Element& option : options.children) {
                if (option.name == "exclude_gpu") excluded_apps_.insert(text_in(option, "app"));
            }
            for (const Element& option : options.children) {
                check_option(option, &options == child_of(*root, "options"));
            }
        }
    }

private:
    void check_option(const Element& option, bool is_in_last_options) {
        const bool is_exclusive =
            option.name == "exclusive_app" || option.name == "exclusive_gpu_app";
        const bool is_ignore = option.name.starts_with("ignore_") && option.name.ends_with("_dev");
        if (!is_in_last_options && (is_exclusive || is_ignore || option.name == "alt_platform")) {
            file_.report(option,
                         fmt::format("the client forgets <{}> when it comes to a second <options>",
                                     option.name),
                         "move it into the last <options>");
        } else if (is_exclusive) {
            check_exclusive_app(option);
        } else if (is_ignore) {
            check_ignored_card(option);
        } else if (option.name == "exclude_gpu") {
            check_exclusion(option);
        } else if (option.name == "use_all_gpus" && input_.files.config.no_gpus &&
                   input_.files.config.use_all_gpus) {
            file_.report(option, "<use_all_gpus> has no effect, as <no_gpus> is set",
                         "take out the one that you do not want, and restart the client",
                         Severity::info);
        }
    }

    void check_exclusive_app(const Element& option) {
        constexpr std::size_t longest_process_name = 15;  // all that /proc/PID/stat has
        const std::string name =
            option.text.substr(option.text.rfind('/') + 1).substr(0, longest_process_name);
        const Activity activity = option.name == "exclusive_app" ? Activity::tasks : Activity::gpu;
        if (contains(option.text, "boinc")) {
            file_.report(
                option,
                fmt::format("the client ignores an <{}> with \"boinc\" in its name", option.name),
                "take it out");
        } else if (name != option.text) {
            file_.report(
                option,
                fmt::format("this <{}> matches no program, as the client sees only the first "
                            "15 letters of a program's name, without its folder",
                            option.name),
                "write " + element_text(option.name, name));
        } else if (input_.live && input_.live->status.modes.contains(activity) &&
                   input_.live->status.modes.at(activity).permanent == RunMode::always) {
            const std::string_view mode = activity == Activity::gpu ? "gpu" : "run";
            file_.report(
                option,
                fmt::format("<{}> has no effect while the {} mode is always", option.name, mode),
                fmt::format("leave it, and run boinccmd --set_{}_mode auto", mode), Severity::info);
        }
    }

    // The numbers of the vendor's cards, or of all cards. With none, the host's cards may be
    // unknown or declared by hand, and no number can be called wrong.
    std::set<int> card_numbers(std::optional<Vendor> vendor) const {
        std::set<int> numbers;
        if (!input_.files.detection.at || !input_.files.config.declared.empty()) return numbers;
        for (const Card& card : input_.host().cards) {
            if (vendor.value_or(card.id.vendor) == card.id.vendor)
                numbers.insert(card.id.device_num);
        }
        return numbers;
    }

    void check_card_number(const Element& number, std::string_view setting,
                           std::optional<Vendor> vendor) {
        const auto value = parse_number<int>(number.text);
        const std::set<int> numbers = card_numbers(vendor);
        if (!value || *value < 0 || numbers.empty() || numbers.contains(*value)) return;
        file_.report(
            number,
            fmt::format("<{}> names card {}, which the client has not found", setting, *value),
            fmt::format("write the number that boinc-retime status shows for the card: {}",
                        fmt::join(numbers, " or ")));
    }

    void check_ignored_card(const Element& option) {
        // A longer list is meant for cards that may come later, as in a client that split made.
        constexpr std::ptrdiff_t most_slips = 2;
        const auto is_absent = [&](CardId card) {
            return std::ranges::count(input_.host().cards, card, &Card::id) == 0;
        };
        if (std::ranges::count_if(input_.files.config.ignored, is_absent) > most_slips) return;
        const std::map<std::string, Vendor> vendors{{"ignore_nvidia_dev", Vendor::nvidia},
                                                    {"ignore_cuda_dev", Vendor::nvidia},
                                                    {"ignore_ati_dev", Vendor::amd},
                                                    {"ignore_intel_dev", Vendor::intel}};
        if (const auto vendor = vendors.find(option.name); vendor != vendors.end()) {
            check_card_number(option, option.name, vendor->second);
        }
    }

    void check_exclusion(const Element& rule) {
        const Element* url = child_of(rule, "url");
        if (url == nullptr) return;
        const Host& host = input_.host();
        const auto project = std::ranges::find_if(host.projects, [&](const Project& one) {
            return boinc::rule_names_project(url->text, one.url, host.client_version);
        });
        if (project == host.projects.end()) return report_unknown_project(*url);
        if (const Element* app = child_of(rule, "app"); app != nullptr && !app->text.empty()) {
            check_app_name(file_, *project, *app, excluded_apps_);
        }
        const Element* type = child_of(rule, "type");
        const auto vendor = type != nullptr ? boinc::vendor_of_type(type->text) : std::nullopt;
        if (type != nullptr && !type->text.empty() && !vendor) return;
        if (vendor && card_numbers(vendor).empty() && !card_numbers(std::nullopt).empty()) {
            file_.report(*type,
                         fmt::format("<exclude_gpu> is for {} cards, and the client has found none",
                                     type->text),
                         "unless such a card is to come, write " +
                             element_text("type", boinc::coproc_type(host.cards.front().id.vendor)),
                         Severity::info);
        } else if (const Element* number = child_of(rule, "device_num")) {
            check_card_number(*number, "exclude_gpu", vendor);
        }
    }

    void report_unknown_project(const Element& url) {
        std::map<std::string, std::string> urls;
        std::set<std::string> keys;
        for (const Project& project : input_.host().projects) {
            urls[*keys.insert(project_key(project.url)).first] = project.url;
        }
        // Projects on one server share a long start, so only their whole URLs are compared.
        const auto meant = likely_meant(project_key(url.text), keys);
        const bool is_slip = meant && edit_distance(project_key(url.text), *meant) <= 2;
        file_.report(
            url,
            fmt::format("the client ignores this <exclude_gpu>, as it has no project at {}",
                        url.text),
            is_slip ? "write " + element_text("url", urls[*meant])
                    : "unless you will attach that project later, write the master URL that "
                      "boinccmd --get_project_status shows",
            is_slip ? Severity::warning : Severity::info);
    }

    const DoctorInput& input_;
    SettingsFile file_;
    std::set<std::string> excluded_apps_;
};

class AppConfigCheck {
public:
    AppConfigCheck(const DoctorInput& input, const Project& project, const os::File& file,
                   Findings& findings)
        : project_(project), file_(input, file, findings) {}

    void run() && {
        const auto root = file_.check_tags("app_config");
        if (!root) return;
        for (const Element& entry : root->children) {
            if (entry.name == "app") last_entries_[text_in(entry, "name")] = &entry;
            if (entry.name == "app_version") {
                classes_.emplace(text_in(entry, "app_name"), text_in(entry, "plan_class"));
            }
        }
        for (const Element& entry : root->children) {
            if (entry.name == "app") check_app(entry);
            if (entry.name == "app_version") check_version(entry);
        }
    }

private:
    bool names_an_app(const Element& entry, std::string_view tag,
                      const std::set<std::string>& taken) {
        if (const Element* name = child_of(entry, tag))
            return check_app_name(file_, project_, *name, taken);
        file_.report(
            entry, fmt::format("the client ignores this <{}>, as it has no <{}>", entry.name, tag),
            "add " + element_text(
                         tag, project_.versions.empty() ? "APP" : project_.versions.front().app));
        return false;
    }

    void check_app(const Element& app) {
        std::set<std::string> taken;
        for (const auto& [name, entry] : last_entries_) taken.insert(name);
        const bool is_known = names_an_app(app, "name", taken);
        const Element& last = *last_entries_.at(text_in(app, "name"));
        if (const Element* limit = child_of(app, "max_concurrent");
            limit != nullptr && text_in(last, "max_concurrent") != limit->text) {
            file_.report(
                *limit,
                fmt::format(
                    "this <max_concurrent> has no effect, as the <app> on line {} replaces it",
                    last.line),
                "join the two into one <app>");
        }
        const Element* usage = child_of(app, "gpu_versions");
        if (usage == nullptr) return;
        for (const std::string_view tag : {"gpu_usage", "cpu_usage"}) {
            const Element* share = child_of(*usage, tag);
            if (share != nullptr && number_in(*share, TagKind::real).value_or(1) > 0) continue;
            return file_.report(
                share != nullptr ? *share : *usage,
                fmt::format("the client ignores <gpu_versions> unless both <gpu_usage> "
                            "and <cpu_usage> are above 0, and <{}> is {}",
                            tag, share != nullptr ? "not" : "missing"),
                fmt::format("put {} in <gpu_versions>",
                            element_text(tag, tag == "gpu_usage" ? "1" : "0.1")));
        }
        const auto is_on_gpu = [&](const AppVersion& version) {
            return version.app == text_in(app, "name") && version.resources.gpus > 0;
        };
        const auto has_own = [](const Workunit& workunit) {
            return workunit.own_resources.has_value();
        };
        if (is_known && std::ranges::none_of(project_.versions, is_on_gpu) &&
            std::ranges::none_of(project_.workunits, has_own)) {
            file_.report(*usage,
                         fmt::format("<gpu_versions> has no effect, as {} has no GPU version here",
                                     text_in(app, "name")),
                         "take it out, unless the project will send one later", Severity::info);
        }
    }

    void check_version(const Element& entry) {
        constexpr std::size_t longest_command_line = 255;
        if (const Element* line = child_of(entry, "cmdline");
            line != nullptr && line->text.size() > longest_command_line) {
            file_.report(*line, "the client ignores all of <cmdline> after its 255th letter",
                         "shorten it");
        }
        std::set<std::string> taken;
        for (const auto& [app, plan_class] : classes_) taken.insert(app);
        if (!names_an_app(entry, "app_name", taken)) return;
        const std::string app = text_in(entry, "app_name");
        const std::string plan_class = text_in(entry, "plan_class");
        std::set<std::string> unset;  // the app's classes that have no entry
        for (const AppVersion& version : project_.versions) {
            if (version.app != app) continue;
            if (version.plan_class == plan_class) return check_ngpus(entry, version);
            if (!classes_.contains({app, version.plan_class})) unset.insert(version.plan_class);
        }
        const Element* at = child_of(entry, "plan_class");
        const std::string what = plan_class.empty()
                                     ? fmt::format(
                                           "the client ignores this <app_version>, as every "
                                           "version of {} has a <plan_class>",
                                           app)
                                     : fmt::format(
                                           "{} has no version of plan class {} here, so the client "
                                           "ignores this <app_version>",
                                           app, plan_class);
        if (unset.empty()) {
            file_.report(at != nullptr ? *at : entry, what,
                         "take it out, unless the project will send such a version later",
                         Severity::info);
        } else {
            file_.report(
                at != nullptr ? *at : entry, what,
                "write " + element_text("plan_class",
                                        likely_meant(plan_class, unset).value_or(*unset.rbegin())));
        }
    }

    void check_ngpus(const Element& entry, const AppVersion& version) {
        const Element* share = child_of(entry, "ngpus");
        if (share == nullptr || version.resources.gpus > 0 ||
            number_in(*share, TagKind::real).value_or(0) <= 0) {
            return;
        }
        file_.report(*share,
                     fmt::format("<ngpus> has no effect, as {} runs on the CPU", label_of(version)),
                     "name the GPU version's <plan_class>, or take it out");
    }

    const Project& project_;
    SettingsFile file_;
    std::map<std::string, const Element*> last_entries_;     // by app
    std::set<std::pair<std::string, std::string>> classes_;  // with their apps
};

Finding stray_file(const DoctorInput& input, const os::Path& path) {
    std::string place = path.parent_path() / path.stem();
    if (path.extension() != ".txt") {
        place = path.filename() == "cc_config.xml"
                    ? cc_config_path(input)
                    : (input.files.folder / "projects" / "THE_PROJECT" / "app_config.xml").native();
    }
    return {
        .code = FindingCode::setting_ignored,
        .message = fmt::format("the client never reads {}", path.native()),
        .remedy = fmt::format(
            "its settings belong in {}; move them there, and run boinccmd --read_cc_config", place),
        .subject = path.native()};
}

}  // namespace

void check_settings(const DoctorInput& input, Findings& findings) {
    if (input.files.cc_config) CcConfigCheck{input, findings}.run();
    for (const Project& project : input.host().projects) {
        const auto file = input.files.app_configs.find(project.url);
        if (file == input.files.app_configs.end() || input.policy.for_project(project).ignore)
            continue;
        AppConfigCheck{input, project, file->second, findings}.run();
    }
    for (const os::Path& path : input.files.stray_configs)
        findings.push_back(stray_file(input, path));
}

}  // namespace retime::doctor
