#include "split_text.hpp"

#include <fmt/core.h>

#include "retime/model/text.hpp"
#include "table.hpp"

namespace retime::report {
namespace {

std::string parts_table(const std::vector<Part>& parts) {
    Table table{{"cards", ">tasks per card", ">port", "data folder"}};
    for (const Part& part : parts) {
        const std::string count =
            part.tasks_per_card > 0 ? std::to_string(part.tasks_per_card) : "as before";
        table.add({part.cards.empty() ? "none" : label_of(part.cards.front()), count,
                   std::to_string(part.port), part.data_dir});
        for (std::size_t i = 1; i < part.cards.size(); ++i) {
            table.add({label_of(part.cards[i]), "", "", ""});
        }
    }
    return table.text();
}

std::string how_to_see(const std::vector<Part>& parts) {
    std::string text =
        "BOINC Manager shows the main client as before. To see another, with the same password:\n";
    for (const Part& part : std::span{parts}.subspan(1)) {
        text += fmt::format("  boincmgr --multiple --namehost localhost --gui_rpc_port {}\n",
                            part.port);
    }
    return text;
}

std::string split_text(const Report& report) {
    if (report.parts.size() < 2) {
        return "Nothing to split, and nothing was changed: BOINC has only one kind of card here, "
               "or "
               "none. For several tasks on each card, set gpu_usage in the project's "
               "app_config.xml.\n";
    }
    const std::string_view outcome =
        report.has_steps_left ? "The main client would keep its queue. Tasks that are running on a "
                                "card that it gives "
                                "up would end there first, and it would then be restarted once."
        : report.changed      ? "The host is split, and no task was lost."
                              : "The host is split already, and nothing was changed.";
    return fmt::format(
        "{}\n{}\n{} `sudo boinc-retime join --yes` goes back to one client.\n\n"
        "Each project lists each client as a computer of its own. BOINC allows that, but a "
        "project's "
        "rules may differ, so check them.\n\n{}",
        report.has_steps_left ? "Clients planned" : "Clients", parts_table(report.parts), outcome,
        how_to_see(report.parts));
}

std::string join_text(const Report& report) {
    if (report.has_steps_left) {
        return "The extra clients would fetch no more tasks, finish and report those that they "
               "have, "
               "and then be removed. The main client would get its settings and every card back, "
               "with one restart.\n";
    }
    if (!report.changed) return "Nothing to join: the host has one client.\n";
    return fmt::format(
        "The host has one client again, with every card{}. No task was lost. Any extra computer "
        "stays on each project's web site, with its credit.\n",
        report.plan.changes.empty() ? "" : ", and its tasks' time limits suit them all");
}

}  // namespace

std::string split_section(const Report& report) {
    const bool awaits_consent = report.error && report.error->failure() == Failure::usage;
    if (report.error && !(awaits_consent && report.has_steps_left)) return "";
    return report.command == "split" ? split_text(report) : join_text(report);
}

}  // namespace retime::report
