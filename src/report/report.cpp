#include "retime/report/report.hpp"

namespace retime::report {

Findings Report::all_findings() const {
    Findings all = plan.findings;
    all.insert(all.end(), findings.begin(), findings.end());
    if (error && error->finding()) {
        all.push_back({*error->finding(), Severity::error, error->what(), error->remedy()});
    }
    return all;
}

bool Report::would_change() const {
    return dry_run && (plan.has_edits() || std::ranges::any_of(rules, [](const RuleLine& line) {
                           return line.action != RuleAction::propose;
                       }));
}

}  // namespace retime::report
