#include "retime/boinc/app_config.hpp"

#include <tinyxml2.h>

#include <algorithm>
#include <set>

#include "retime/model/text.hpp"
#include "well_formed.hpp"

namespace retime::boinc {
namespace {

// An <app> or an <app_version>.
struct GpuUsage {
    std::string app;
    std::optional<std::string> plan_class;  // none for all of the app's versions
    double gpus = 0;
    int max_concurrent = 0;
};

GpuUsage read_app_usage(Scanner& scanner) {
    GpuUsage usage;
    double cpus = 0;
    scanner.children([&] {
        if (scanner.at("gpu_versions")) {
            scanner.descendants([&] {
                return scanner.read("gpu_usage", usage.gpus) || scanner.read("cpu_usage", cpus);
            });
            return true;
        }
        return scanner.read("name", usage.app) ||
               scanner.read("max_concurrent", usage.max_concurrent);
    });
    if (cpus <= 0) usage.gpus = 0;  // the client wants both or neither
    return usage;
}

GpuUsage read_version_usage(Scanner& scanner) {
    GpuUsage usage{.plan_class = ""};
    scanner.descendants([&] {
        return scanner.read("app_name", usage.app) ||
               scanner.read("plan_class", *usage.plan_class) || scanner.read("ngpus", usage.gpus);
    });
    return usage;
}

void apply_usage(const GpuUsage& usage, Project& project) {
    const auto set_share = [&](const AppVersion& version, Resources& resources) {
        const bool applies = version.app == usage.app &&
                             usage.plan_class.value_or(version.plan_class) == version.plan_class;
        if (applies && usage.gpus > 0 && resources.vendor) resources.gpus = usage.gpus;
    };
    for (AppVersion& version : project.versions) {
        set_share(version, version.resources);
        if (version.app == usage.app && !usage.plan_class) {
            version.max_concurrent = std::max(usage.max_concurrent, 0);
        }
    }
    for (const Task& task : project.tasks) {
        if (auto& own = project.workunits[task.workunit].own_resources) {
            set_share(project.versions[task.version], *own);
        }
    }
}

// tinyxml2 bounds the depth.
// NOLINTNEXTLINE(misc-no-recursion)
Element element_of(const tinyxml2::XMLElement& node) {
    Element element{node.Name(), static_cast<std::size_t>(node.GetLineNum()),
                    std::string{trimmed(node.GetText() != nullptr ? node.GetText() : "")},
                    node.ClosingType() == tinyxml2::XMLElement::CLOSED};
    for (const auto* child = node.FirstChildElement(); child != nullptr;
         child = child->NextSiblingElement()) {
        element.children.push_back(element_of(*child));
    }
    return element;
}

}  // namespace

std::optional<ParseError> apply_app_config(std::string_view text, Project& project) {
    std::vector<GpuUsage> usages;
    int max_concurrent = 0;
    Scanner scanner{text, Scanner::Stray::is_ignored};
    if (!enter_root(scanner, text, "app_config")) return first_problem(scanner, text);
    bool has_stray_text = false;
    scanner.children([&] {
        if (scanner.at_text()) {
            has_stray_text = true;
            scanner.fail(scanner.token_start(),
                         "there is stray text, so the client ignores the file");
        }
        fail_at_second_root(scanner, "app_config");
        if (scanner.read("project_max_concurrent", max_concurrent)) return true;
        if (!scanner.at("app") && !scanner.at("app_version")) return false;
        usages.push_back(scanner.at("app") ? read_app_usage(scanner) : read_version_usage(scanner));
        return true;
    });
    if (has_stray_text || !scanner.at("/app_config")) return first_problem(scanner, text);

    // A version's own entry beats its app's, wherever it stands.
    std::ranges::stable_sort(usages, {},
                             [](const GpuUsage& usage) { return usage.plan_class.has_value(); });
    for (const GpuUsage& usage : usages) apply_usage(usage, project);
    project.max_concurrent = std::max(max_concurrent, 0);
    return first_problem(scanner, text);
}

std::vector<TagLine> tags_in(std::string_view text) {
    std::vector<TagLine> tags;
    std::set<std::string_view> seen;
    std::size_t line = 1;
    std::size_t counted = 0;
    for (Scanner scanner{text}; scanner.next();) {
        const std::string_view rest = text.substr(scanner.token_start() + 1);
        const std::string_view name = rest.substr(0, rest.find_first_of(" \t\r\n/>"));
        if (!scanner.at(name) || !seen.insert(name).second) continue;
        line += line_at(text.substr(counted), scanner.token_start() - counted) - 1;
        counted = scanner.token_start();
        tags.push_back({std::string{name}, line});
    }
    return tags;
}

std::optional<Element> parse_elements(std::string_view text) {
    tinyxml2::XMLDocument document;
    if (document.Parse(text.data(), text.size()) != tinyxml2::XML_SUCCESS ||
        document.RootElement() == nullptr) {
        return std::nullopt;
    }
    return element_of(*document.RootElement());
}

}  // namespace retime::boinc
