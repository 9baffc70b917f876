#include "retime/boinc/app_config.hpp"

#include <algorithm>

#include "well_formed.hpp"

namespace retime::boinc {
namespace {

struct Share {
    std::string app;
    std::optional<std::string> plan_class;  // none for all of the app's versions
    double gpus = 0;
};

Share read_app(Scanner& scanner) {
    Share share;
    double cpus = 0;
    scanner.descendants([&] {
        return scanner.read("name", share.app) || scanner.read("gpu_usage", share.gpus) ||
               scanner.read("cpu_usage", cpus);
    });
    if (cpus == 0) share.gpus = 0;  // the client wants both or neither
    return share;
}

Share read_version(Scanner& scanner) {
    Share share{.plan_class = ""};
    scanner.descendants([&] {
        return scanner.read("app_name", share.app) ||
               scanner.read("plan_class", *share.plan_class) || scanner.read("ngpus", share.gpus);
    });
    return share;
}

}  // namespace

std::optional<Problem> apply_app_config(std::string_view text, std::vector<AppVersion>& versions) {
    std::vector<Share> shares;
    Scanner scanner{text, Scanner::Stray::is_ignored};
    if (!enter_root(scanner, text, "app_config")) return first_problem(scanner, text);
    bool has_stray_text = false;
    scanner.children([&] {
        if (scanner.at_text()) {
            has_stray_text = true;
            scanner.complain(scanner.token_start(),
                             "there is stray text, so the client ignores the file");
        }
        complain_of_second_root(scanner, "app_config");
        if (!scanner.at("app") && !scanner.at("app_version")) return false;
        shares.push_back(scanner.at("app") ? read_app(scanner) : read_version(scanner));
        return true;
    });
    if (has_stray_text || !scanner.at("/app_config")) return first_problem(scanner, text);

    // A version's own entry beats its app's, wherever it stands.
    std::ranges::stable_sort(shares, {},
                             [](const Share& share) { return share.plan_class.has_value(); });
    for (const Share& share : shares) {
        for (AppVersion& version : versions) {
            const bool applies =
                version.app == share.app &&
                share.plan_class.value_or(version.plan_class) == version.plan_class;
            if (applies && share.gpus > 0 && version.resources.vendor) {
                version.resources.gpus = share.gpus;
            }
        }
    }
    return first_problem(scanner, text);
}

}  // namespace retime::boinc
