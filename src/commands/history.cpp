#include <fstream>

#include "retime/os/descriptor.hpp"
#include "retime/plan/recording.hpp"
#include "retime/report/chart.hpp"
#include "site.hpp"

namespace retime::commands {

void history(const Options& options, report::Report& report) {
    Site site{options, report, require_data_folder(options), Access::look};
    const View view = site.observe();
    for (const Project& project : view.snapshot.host.projects) {
        std::ranges::move(plan::group_runs(project), std::back_inserter(report.history));
    }
    if (options.svg_file.empty() || options.dry_run) return;
    const std::string chart = report::to_svg(report.history);
    const os::AsRoot root;  // safe: the path is the caller's own choice
    if (!(std::ofstream{options.svg_file} << chart << std::flush)) {
        os::throw_errno("write", options.svg_file.native());
    }
}

}  // namespace retime::commands
