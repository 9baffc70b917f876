#include "retime/boinc/client_config.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/boinc/names.hpp"
#include "retime/model/text.hpp"
#include "well_formed.hpp"

namespace retime::boinc {
namespace {

// A <coproc> element: a kind of card that the user declares, in place of what the client detects.
struct Coproc {
    std::string type;
    std::set<int> device_nums;
};

Coproc read_coproc(Scanner& scanner) {
    constexpr int most_instances = 64;
    Coproc coproc;
    int count = 0;
    std::string numbers;
    scanner.descendants([&] {
        return scanner.read("type", coproc.type) || scanner.read("count", count) ||
               scanner.read("device_nums", numbers);
    });
    // Each of the `count` cards has its own place as its number, unless the list names another.
    std::string_view rest = numbers;
    for (int place = 0; place < std::min(count, most_instances); ++place) {
        rest = trimmed(rest);
        coproc.device_nums.insert(
            rest.empty() ? place : parse_number<int>(take_until(rest, ' ')).value_or(0));
    }
    return coproc;
}

// In cc_config.xml, unlike elsewhere, the client does not take CUDA for NVIDIA.
std::optional<Vendor> vendor_named(std::string_view type) {
    const auto vendor = vendor_of_type(type);
    return vendor && coproc_type(*vendor) == type ? vendor : std::nullopt;
}

// The <coproc> may stand before or after the rule that names its type.
bool declares(std::string_view text, std::string_view type) {
    for (Scanner scanner{text}; scanner.next();) {
        if (scanner.at("coproc") && read_coproc(scanner).type == type) return true;
    }
    return false;
}

void read_exclusion(Scanner& scanner, std::string_view text, ClientConfig& config) {
    const std::size_t start = scanner.token_start();
    ProjectExclusion exclusion;
    std::string type;
    int card = -1;
    scanner.descendants([&] {
        return scanner.read("url", exclusion.url) || scanner.read("type", type) ||
               scanner.read("device_num", card) || scanner.read("app", exclusion.rule.app);
    });
    if (card >= 0) exclusion.rule.card = card;
    exclusion.rule.vendor = vendor_named(type);
    if (exclusion.url.empty()) {
        scanner.fail(start, "<exclude_gpu> has no <url>, so the client ignores it");
    } else if (!type.empty() && !exclusion.rule.vendor) {
        if (declares(text, type)) return;
        scanner.fail(start, "<exclude_gpu> has a <type> other than NVIDIA, ATI or intel_gpu");
    } else if (scanner.at("/exclude_gpu")) {
        exclusion.span = {start, scanner.token_end() - start};
        config.exclusions.push_back(std::move(exclusion));
    }
}

void read_declared_coproc(Scanner& scanner, ClientConfig& config) {
    Coproc coproc = read_coproc(scanner);
    // The client refuses a second one of a type.
    if (const auto vendor = vendor_named(coproc.type)) {
        config.declared.try_emplace(*vendor, std::move(coproc.device_nums));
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
    for (const std::string technology : {"vbox", "docker", "podman", "wsl"}) {
        if (bool set = false; scanner.read("dont_use_" + technology, set)) {
            if (set) config.forbidden.insert(technology);
            return true;
        }
    }
    return false;
}

void read_options(Scanner& scanner, std::string_view text, ClientConfig& config) {
    config.options_start = config.options_start.value_or(scanner.token_end());
    config.ignored.clear();  // the client starts this list afresh for each <options>
    scanner.children([&] {
        if (scanner.at("exclude_gpu")) {
            read_exclusion(scanner, text, config);
        } else if (scanner.at("coproc")) {
            read_declared_coproc(scanner, config);
        } else {
            return scanner.read("use_all_gpus", config.use_all_gpus) ||
                   scanner.read("no_gpus", config.no_gpus) ||
                   scanner.read("no_opencl", config.no_opencl) ||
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
                read_options(scanner, text, config);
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
    config.crash = first_crash_in(text);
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
