// Reasons, outside the state file, for which the client would discard tasks at its next start.
#pragma once

#include "retime/boinc/data_dir_files.hpp"

namespace retime::boinc {

void list_discards(DataDirFiles& files, const Project& project);

}  // namespace retime::boinc
