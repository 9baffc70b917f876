// The parts of a data folder that only a diagnosis or a move has time to read.
#pragma once

#include "retime/boinc/data_dir_files.hpp"
#include "retime/model/installation.hpp"

namespace retime::boinc {

// One for every version of every project.
Installations read_installations(const DataDirFiles& files);

// What a task that has ended wrote to its standard error. It is a stranger's text: match it, and
// never show it.
std::string_view error_output_of(const DataDirFiles& files, const Task& task);

}  // namespace retime::boinc
