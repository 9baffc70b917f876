#include "retime/boinc/client_config.hpp"

#include <fmt/core.h>

#include "retime/boinc/names.hpp"
#include "retime/model/text.hpp"
#include "well_formed.hpp"

namespace retime::boinc {
namespace {

void read_exclusion(Scanner& scanner, ClientConfig& config) {
    const std::size_t start = scanner.token_start();
    ProjectExclusion exclusion;
    std::string type;
    int card = -1;
    scanner.descendants([&] {
        return scanner.read("url", exclusion.url) || scanner.read("type", type) ||
               scanner.read("device_num", card) || scanner.read("app", exclusion.rule.app);
    });
    if (card >= 0) exclusion.rule.card = card;
    // Here, unlike elsewhere, the client does not take CUDA for NVIDIA.
    if (const auto vendor = vendor_of_type(type); vendor && coproc_type(*vendor) == type) {
        exclusion.rule.vendor = vendor;
    }
    if (exclusion.url.empty()) {
        scanner.fail(start, "<exclude_gpu> has no <url>, so the client ignores it");
    } else if (!type.empty() && !exclusion.rule.vendor) {
        scanner.fail(start, "<exclude_gpu> has a <type> other than NVIDIA, ATI or intel_gpu");
    } else if (scanner.at("/exclude_gpu")) {
        exclusion.span = {start, scanner.token_end() - start};
        config.exclusions.push_back(std::move(exclusion));
    }
}

void read_declared_coproc(Scanner& scanner, ClientConfig& config) {
    std::string type;
    std::string numbers;
    scanner.descendants(
        [&] { return scanner.read("type", type) || scanner.read("device_nums", numbers); });
    const auto vendor = vendor_of_type(type);
    for (std::string_view rest = numbers; vendor && !rest.empty();) {
        if (const auto number = parse_number<int>(take_until(rest, ' '))) {
            config.declared[*vendor].insert(*number);
        }
    }
}

bool read_ignored_card(Scanner& scanner, ClientConfig& config) {
    constexpr std::pair<std::string_view, Vendor> options[] = {
        {"ignore_nvidia_dev", Vendor::nvidia},
        {"ignore_cuda_dev", Vendor::nvidia},
        {"ignore_ati_dev", Vendor::amd},
        {"ignore_intel_dev", Vendor::intel}};
    for (const auto& [name, vendor] : options) {
        if (int number = -1; scanner.read(name, number)) {
            config.ignored.insert({vendor, number});
            return true;
        }
    }
    return false;
}

bool read_forbidden_technology(Scanner& scanner, ClientConfig& config) {
    for (const std::string technology : {"vbox", "docker", "wsl"}) {
        if (bool set = false; scanner.read("dont_use_" + technology, set)) {
            if (set) config.forbidden.insert(technology);
            return true;
        }
    }
    return false;
}

void read_options(Scanner& scanner, ClientConfig& config) {
    config.options_start = config.options_start.value_or(scanner.token_end());
    config.ignored.clear();  // the client starts this list afresh for each <options>
    scanner.children([&] {
        if (scanner.at("exclude_gpu")) {
            read_exclusion(scanner, config);
        } else if (scanner.at("coproc")) {
            read_declared_coproc(scanner, config);
        } else {
            return scanner.read("use_all_gpus", config.use_all_gpus) ||
                   scanner.read("no_gpus", config.no_gpus) ||
                   scanner.read("start_delay", config.start_delay) ||
                   read_ignored_card(scanner, config) || read_forbidden_technology(scanner, config);
        }
        return true;
    });
}

// Being wrong about this one loses every task, so it counts wherever it stands.
bool mentions_abort_on_exit(std::string_view text) {
    for (Scanner scanner{text}; scanner.next();) {
        if (bool set = false; scanner.read("abort_jobs_on_exit", set) && set) return true;
    }
    return false;
}

}  // namespace

ClientConfig parse_client_config(std::string_view text) {
    ClientConfig config{.abort_jobs_on_exit = mentions_abort_on_exit(text)};
    Scanner scanner{text, Scanner::Stray::is_ignored};
    if (enter_root(scanner, text, "cc_config")) {
        config.root_start = scanner.token_end();
        scanner.children([&] {
            if (scanner.at("options")) {
                read_options(scanner, config);
                return true;
            }
            fail_at_second_root(scanner, "cc_config");
            if (scanner.at("use_all_gpus") || scanner.at("exclude_gpu")) {
                scanner.fail(scanner.token_start(),
                             "an option stands outside <options>, so the client ignores it");
            }
            return false;
        });
    }
    config.problem = first_problem(scanner, text);
    return config;
}

std::string with_options(std::string_view text, std::string_view elements) {
    const ClientConfig config = parse_client_config(text);
    if (config.options_start) return std::string{text}.insert(*config.options_start, elements);
    const auto options = fmt::format("<options>\n{}</options>\n", elements);
    if (config.root_start) return std::string{text}.insert(*config.root_start, options);
    return fmt::format("<cc_config>\n{}</cc_config>\n", options);
}

}  // namespace retime::boinc
