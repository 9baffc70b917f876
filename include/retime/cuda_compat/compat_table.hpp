// Reads every installed app version, which only a diagnosis or a move has time for.
#pragma once

#include "retime/boinc/data_dir_files.hpp"
#include "retime/model/compatibility.hpp"

namespace retime::cuda_compat {

// A recorded run that worked on a card outranks what the version's files say.
CompatTable read_compat_table(const boinc::DataDirFiles& files);

}  // namespace retime::cuda_compat
