// Writes edits into a stopped client's files.
#pragma once

#include "retime/boinc/rewrite.hpp"
#include "site.hpp"

namespace retime::commands {

// The client's own lock. One that starts meanwhile waits ten seconds for it.
os::Descriptor lock_out_clients(const os::Path& folder);

// Splices, re-scans, backs up, records, syncs and renames. Call it with that lock held.
void commit(Site& site, const boinc::DataDirFiles& snapshot, const boinc::Edits& edits);

// Throws unless the client shows every unfinished task of `before`, with its new bound and version.
void confirm(Site& site, const std::vector<Project>& shown, const std::vector<Project>& before,
             const boinc::Edits& edits);

}  // namespace retime::commands
