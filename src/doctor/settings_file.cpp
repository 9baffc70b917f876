#include "settings_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

// For each file. People list dozens of apps that a project may send later.
constexpr std::size_t most_warnings = 10;
constexpr std::size_t most_notes = 3;

constexpr std::size_t most_slips = 2;

// The client chooses its cards once.
bool names_a_start_option(std::string_view text) {
    return contains(text, "use_all_gpus") || contains(text, "no_gpus") ||
           (contains(text, "ignore_") && contains(text, "_dev"));
}

// The Manager writes every option that its own version has, with its default.
bool is_left_over(const Element& element) {
    return !element.closes_itself && element.children.empty() &&
           number_in(element, TagKind::real).value_or(1) <= 0;
}

std::string home_of(const KnownTag& tag) {
    if (tag.parent == "gpu_versions") return "an <app>'s <gpu_versions> in app_config.xml";
    if (tag.parent == "exclude_gpu") {
        return "an <exclude_gpu> in cc_config.xml, which is the one way to choose an app's "
               "cards";
    }
    return fmt::format("<{}> in {}_config.xml", tag.parent,
                       tag.parent.starts_with("app") ? "app" : "cc");
}

}  // namespace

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
            (distance <= most_slips && 2 * distance < name.size()) ||
            (name.size() > telling_prefix && wrong.starts_with(name.substr(0, telling_prefix)));
        if (!is_close || distance >= least) continue;
        best = name;
        least = distance;
    }
    return best;
}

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

std::optional<double> number_in(const Element& element, TagKind kind) {
    if (element.closes_itself) return kind == TagKind::flag ? std::optional{1.0} : std::nullopt;
    if (element.text.empty() && kind == TagKind::flag) return std::nullopt;
    char* end = nullptr;
    const double value = kind == TagKind::real
                             ? std::strtod(element.text.c_str(), &end)
                             : static_cast<double>(std::strtol(element.text.c_str(), &end, 0));
    return *end == '\0' ? std::optional{value} : std::nullopt;
}

std::optional<Element> SettingsFile::check_tags(std::string_view root_name) {
    auto root = boinc::parse_elements(file_.text);
    if (!root || root->name != root_name) return std::nullopt;
    check_children(*root);
    check_that_it_was_read();
    return root;
}

void SettingsFile::report(const Element& at, const std::string& what, const std::string& change,
                          Severity severity) {
    const std::string place = fmt::format("{}, line {}", file_.path.native(), at.line);
    const bool is_told = std::ranges::any_of(input_.files.findings, [&](const Finding& other) {
        return other.message.starts_with(place + ':');
    });
    if (is_told) return;
    if (severity == Severity::info ? ++notes_ > most_notes : ++warnings_ > most_warnings) return;
    const bool needs_restart = names_a_start_option(at.name) || names_a_start_option(change);
    findings_.push_back(
        {.code = FindingCode::setting_ignored,
         .severity = severity,
         .message = fmt::format("{}: {}", place, what),
         .remedy = fmt::format("in {}, {}; then {}", file_.path.native(), change,
                               needs_restart ? "restart BOINC" : "run " + reread_command(input_)),
         .subject = fmt::format("{} {}", file_.path.native(), what)});
}

// NOLINTNEXTLINE(misc-no-recursion): known tags lie at most three deep
void SettingsFile::check_children(const Element& parent) {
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
        if (warnings_ > most_warnings) return;
    }
}

void SettingsFile::report_unknown(const Element& parent, const Element& child) {
    const bool is_cc_config = file_.path.filename() == "cc_config.xml";
    if (!is_cc_config && is_server_option(child.name)) return;  // it has a finding of its own
    std::set<std::string> siblings;
    std::vector<std::string> homes;
    for (const KnownTag& tag : known_tags()) {
        if (tag.parent == parent.name) siblings.emplace(tag.name);
        if (tag.name == child.name) homes.push_back(home_of(tag));
    }
    const std::string what = fmt::format("BOINC ignores <{}> in <{}>", child.name, parent.name);
    const auto meant = likely_meant(child.name, siblings);
    const bool may_be_real =
        input_.host().client_version > newest_known_client || is_left_over(child);
    if (!homes.empty()) {
        report(child, what,
               fmt::format("move <{}> into {}", child.name, fmt::join(homes, ", or ")));
    } else if (meant &&
               (!may_be_real || edit_distance(lower_case(child.name), *meant) <= most_slips)) {
        report(child, what, fmt::format("write <{0}> and </{0}> instead", *meant));
    } else if (!may_be_real) {
        report(child, what + ", as there is no such setting", "take the tag out");
    }
}

void SettingsFile::check_value(const Element& parent, const Element& child, const KnownTag& tag) {
    const ClientVersion& client = input_.host().client_version;
    const Element& last = *child_of(parent, child.name);
    if (client != ClientVersion{} && client < tag.since) {
        if (is_left_over(child)) return;
        report(child,
               fmt::format("BOINC ignores <{}>, as this is version {} and the setting came with {}",
                           child.name, fmt::join(client, "."), fmt::join(tag.since, ".")),
               "take the tag out, or upgrade BOINC");
    } else if (!child.children.empty()) {
        report(child, fmt::format("BOINC ignores <{}>, as it holds another tag", child.name),
               "leave only its value between its tags");
    } else if (tag.kind != TagKind::text && !number_in(child, tag.kind)) {
        const auto [wanted, example] = tag.kind == TagKind::flag ? std::pair{"0 or 1", "1"}
                                       : tag.kind == TagKind::integer
                                           ? std::pair{"one whole number", "1"}
                                           : std::pair{"a number", "0.5"};
        report(child, fmt::format("BOINC ignores <{}>, as its value is not {}", child.name, wanted),
               "write a value as in " + element_text(child.name, example));
    } else if (!tag.repeats && &last != &child && last.text != child.text) {
        report(child,
               fmt::format("this <{}> has no effect, as the one on line {} replaces it", child.name,
                           last.line),
               parent.name == "exclude_gpu" ? "give each card and app an <exclude_gpu> of its own"
                                            : "keep only one of them");
    }
}

// Only information, as a change of owner or a backup's link also counts as a change.
void SettingsFile::check_that_it_was_read() {
    if (!input_.config_read_at || file_.status.changed() <= *input_.config_read_at) return;
    findings_.push_back({.code = FindingCode::setting_ignored,
                         .severity = Severity::info,
                         .message = fmt::format(
                             "{} has changed since BOINC read it, so the change has no effect yet",
                             file_.path.native()),
                         .remedy = "run " + reread_command(input_),
                         .subject = file_.path.native()});
}

// People list apps that a project may send later, so only a likely slip is worth a warning.
bool SettingsFile::check_app_name(const Project& project, const Element& name,
                                  const std::set<std::string>& taken) {
    std::set<std::string> apps;
    for (const AppVersion& version : project.versions) apps.insert(version.app);
    if (apps.contains(name.text)) return true;
    if (apps.empty()) return false;
    const std::string what = fmt::format(
        "{} has sent no app called {}, so BOINC ignores this entry", project.name, name.text);
    const auto meant = likely_meant(name.text, apps);
    if (meant && !taken.contains(*meant)) {
        report(name, what, "write " + element_text(name.name, *meant));
    } else {
        report(name, what,
               fmt::format("unless the project will send that app later, name one of {}",
                           listed({apps.begin(), apps.end()})),
               Severity::info);
    }
    return false;
}

void check_stray_configs(const DoctorInput& input, Findings& findings) {
    for (const auto& [path, places] : input.files.stray_configs) {
        findings.push_back(
            {.code = FindingCode::setting_ignored,
             .message =
                 fmt::format("BOINC never reads {}, so its settings have no effect", path.native()),
             .remedy = fmt::format("move them to {}, and run {}", fmt::join(places, " or "),
                                   reread_command(input)),
             .subject = path.native()});
    }
}

}  // namespace retime::doctor
