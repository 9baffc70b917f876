// Options in cc_config.xml that are well written, and still have no effect.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "retime/boinc/names.hpp"
#include "retime/model/text.hpp"
#include "retime/model/url.hpp"
#include "settings_file.hpp"

namespace retime::doctor {
namespace {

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
            file_.report(
                option,
                fmt::format("BOINC forgets <{}> when it comes to a second <options>", option.name),
                "move the tag into the last <options>");
        } else if (is_exclusive) {
            check_exclusive_app(option);
        } else if (is_ignore) {
            check_ignored_card(option);
        } else if (option.name == "exclude_gpu") {
            check_exclusion(option);
        } else if (option.name == "use_all_gpus" && input_.files.config.no_gpus &&
                   input_.files.config.use_all_gpus) {
            file_.report(option, "<use_all_gpus> has no effect, as <no_gpus> is set",
                         "take out either <use_all_gpus> or <no_gpus>", Severity::info);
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
                fmt::format("BOINC ignores an <{}> with \"boinc\" in its name", option.name),
                "take that line out");
        } else if (name != option.text) {
            file_.report(option,
                         fmt::format("this <{}> matches no program, as BOINC sees only the first "
                                     "15 letters of a program's name, without its folder",
                                     option.name),
                         "write " + element_text(option.name, name));
        } else if (input_.live && input_.live->status.modes.contains(activity) &&
                   input_.live->status.modes.at(activity).permanent == RunMode::always) {
            const std::string_view mode = activity == Activity::gpu ? "gpu" : "run";
            file_.report(
                option,
                fmt::format("<{}> has no effect while the {} mode is always", option.name, mode),
                "change nothing, but run " +
                    boinccmd(input_, fmt::format("--set_{}_mode auto", mode)),
                Severity::info);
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
            number, fmt::format("<{}> names card {}, which BOINC has not found", setting, *value),
            fmt::format("write the number that `boinc-retime status` shows for the card: {}",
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
            file_.check_app_name(*project, *app, excluded_apps_);
        }
        const Element* type = child_of(rule, "type");
        const auto vendor = boinc::vendor_of_type(type != nullptr ? type->text : "");
        if (type != nullptr && !type->text.empty() && !vendor) return;
        if (vendor && card_numbers(vendor).empty() && !card_numbers(std::nullopt).empty()) {
            file_.report(
                *type,
                fmt::format("<exclude_gpu> is for {} cards, and BOINC has found none", type->text),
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
            fmt::format("BOINC ignores this <exclude_gpu>, as it has no project at {}", url.text),
            is_slip ? "write " + element_text("url", urls[*meant])
                    : "unless you will attach that project later, write the URL that `boinc-retime "
                      "config` shows",
            is_slip ? Severity::warning : Severity::info);
    }

    const DoctorInput& input_;
    SettingsFile file_;
    std::set<std::string> excluded_apps_;
};

}  // namespace

void check_cc_config(const DoctorInput& input, Findings& findings) {
    if (input.files.cc_config) CcConfigCheck{input, findings}.run();
}

}  // namespace retime::doctor
