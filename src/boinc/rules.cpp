#include "retime/boinc/rules.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/boinc/client_config.hpp"
#include "retime/boinc/names.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"

namespace retime::boinc {
namespace {

// What a file gets if it has no place for rules. The mark tells it from the user's own.
struct AddedElements {
    std::string line_end;
    std::string options =
        fmt::format("{0}  <options><!-- added by boinc-retime -->{0}  </options>", line_end);
    std::string file =
        fmt::format("<cc_config><!-- added by boinc-retime -->{0}</cc_config>{0}", line_end);
};

AddedElements added_elements_for(std::string_view config) {
    return {contains(config, "\r\n") ? "\r\n" : "\n"};
}

std::optional<ExcludeGpu> as_rule(const ProjectExclusion& exclusion) {
    const Exclusion& rule = exclusion.rule;
    if (!rule.vendor || !rule.card || rule.app.empty()) return std::nullopt;
    return ExcludeGpu{exclusion.url, rule.app, {*rule.vendor, *rule.card}};
}

ClientConfig parse_whole(std::string_view config, std::string_view origin) {
    ClientConfig parsed = parse_client_config(config);
    if (!parsed.problem) return parsed;
    throw Error(Failure::bad_input,
                fmt::format("{}, line {}: {}", origin, parsed.problem->line, parsed.problem->cause),
                "no rule was changed. Mend that line in a text editor, then run this again");
}

void require_exclusions(std::string_view config, std::string_view origin, std::size_t count) {
    const ClientConfig parsed = parse_client_config(config);
    if (!parsed.problem && parsed.exclusions.size() == count) return;
    throw Error(Failure::bug,
                fmt::format("{} does not read back as planned, so nothing was written", origin),
                "please report this");
}

void erase_first(std::string& text, std::string_view part) {
    if (const std::size_t at = text.find(part); at != std::string::npos) {
        text.erase(at, part.size());
    }
}

}  // namespace

std::string rule_text(const ExcludeGpu& rule) {
    return fmt::format(
        "<exclude_gpu><url>{}</url><type>{}</type><device_num>{}</device_num><app>{}</app>"
        "</exclude_gpu>",
        escaped(rule.project), coproc_type(rule.card.vendor), rule.card.device_num,
        escaped(rule.app));
}

std::vector<ExcludeGpu> rules_in(std::string_view config, std::string_view origin) {
    std::vector<ExcludeGpu> rules;
    for (const ProjectExclusion& exclusion : parse_whole(config, origin).exclusions) {
        if (auto rule = as_rule(exclusion)) rules.push_back(std::move(*rule));
    }
    return rules;
}

std::string with_rules(std::string_view config, std::string_view origin,
                       const std::vector<ExcludeGpu>& rules) {
    const AddedElements added = added_elements_for(config);
    const std::size_t earlier = parse_whole(config, origin).exclusions.size();
    std::string text{config};
    if (!parse_client_config(text).root_start) text += added.file;
    if (const ClientConfig parsed = parse_client_config(text); !parsed.options_start) {
        text.insert(parsed.root_start.value(), added.options);
    }
    std::string lines;
    for (const ExcludeGpu& rule : rules) {
        lines += fmt::format("{}    {}", added.line_end, rule_text(rule));
    }
    text.insert(parse_client_config(text).options_start.value(), lines);

    require_exclusions(text, origin, earlier + rules.size());
    return text;
}

std::string without_rules(std::string_view config, std::string_view origin,
                          const std::vector<ExcludeGpu>& rules) {
    // By meaning and not by text, since BOINC Manager writes the whole file in its own layout.
    std::vector<ProjectExclusion> exclusions = parse_whole(config, origin).exclusions;
    std::ranges::reverse(exclusions);  // so that each cut leaves the next one's place as it is
    std::string text{config};
    std::size_t kept = exclusions.size();
    for (const ProjectExclusion& exclusion : exclusions) {
        if (std::ranges::count(rules, as_rule(exclusion)) == 0) continue;
        const Span span = exclusion.span;
        const std::size_t start = text.find_last_not_of(" \t\r\n", span.offset - 1) + 1;
        text.erase(start, span.offset + span.length - start);
        --kept;
    }
    const AddedElements added = added_elements_for(config);
    erase_first(text, added.options);
    erase_first(text, added.file);

    require_exclusions(text, origin, kept);
    return text;
}

}  // namespace retime::boinc
