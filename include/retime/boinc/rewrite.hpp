// Turns changes into new texts for the client's files. Every edit is a splice.
#pragma once

#include <set>

#include "retime/boinc/data_dir_files.hpp"
#include "retime/model/plan.hpp"

namespace retime::boinc {

struct Edits {
    std::vector<Change> changes;
    std::set<TaskId> suspend;
    std::set<TaskId> resume;
    std::vector<Move> moves;
    std::set<std::string> suspend_projects;
    std::set<std::string> resume_projects;

    // Suspensions are only ever for the length of a restart.
    bool has_lasting_effect() const { return !changes.empty() || !moves.empty(); }
};

// The sources with the edits made. They are scanned again, and it throws unless the client would
// find every task and every new value in them.
EditableFiles rewrite(const DataDirFiles& files, const Edits& edits);

// Throws if `rewrite` would. Where numbers only replace numbers, it looks at just those places.
void check_rewrite(const DataDirFiles& files, const Edits& edits);

// The changes whose new values these projects do not show.
std::vector<const Change*> changes_missing_from(const std::vector<Project>& projects,
                                                const std::vector<Change>& changes);

// The moves whose tasks these projects do not show under their new versions.
std::vector<const Move*> moves_missing_from(const std::vector<Project>& projects,
                                            const std::vector<Move>& moves);

// The unfinished tasks of `before` that `after` lacks.
std::vector<TaskId> tasks_missing_from(const std::vector<Project>& after,
                                       const std::vector<Project>& before);

}  // namespace retime::boinc
