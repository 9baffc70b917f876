#include "retime/plan/card_fit.hpp"

#include <fmt/core.h>

#include "retime/model/text.hpp"
#include "retime/plan/fit.hpp"

namespace retime::plan {

bool shows_that_it_runs(const TaskRun& run) {
    return run.outcome == TaskOutcome::succeeded ||
           (run.outcome != TaskOutcome::failed && run.elapsed > quick_failure_time &&
            run.fraction_done > 0);
}

Verdict fit_on(const Card& card, const Project& project, const AppVersion& version,
               const Installations& installations) {
    const std::string key = key_of(version);
    const auto witness = std::ranges::find_if(project.runs, [&](const TaskRun& run) {
        return run.version == key && run.card == card.id && run.card_name == card.name &&
               shows_that_it_runs(run);
    });
    if (witness != project.runs.end()) {
        return {Fit::runs, fmt::format("{} was seen to work there", witness->task)};
    }
    if (card.id.vendor != Vendor::nvidia || contains(version.plan_class, "opencl")) {
        return {Fit::unknown, "only CUDA programs can be judged by their files"};
    }
    const Installation& installation = installations.at({project.url, key});
    if (!installation.lacking.empty()) return {Fit::unknown, installation.lacking.front()};
    return judge_fit(installation.code, card.capability, card.cuda_version);
}

std::vector<CardFit> all_fits(const Host& host, const Installations& installations) {
    std::vector<CardFit> fits;
    for (const Project& project : host.projects) {
        for (const AppVersion& version : project.versions) {
            for (const Card& card : host.cards) {
                if (card.id.vendor != version.resources.vendor) continue;
                fits.push_back({project.url, project.name, label_of(version), card.id,
                                fit_on(card, project, version, installations)});
            }
        }
    }
    return fits;
}

}  // namespace retime::plan
