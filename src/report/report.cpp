#include "retime/report/report.hpp"

namespace retime::report {

Findings Report::all_findings() const {
    Findings all = plan.findings;
    all.insert(all.end(), findings.begin(), findings.end());
    if (error && !error->finding().empty()) {
        all.push_back({error->finding(), Severity::error, error->what(), error->remedy()});
    }
    return all;
}

}  // namespace retime::report
