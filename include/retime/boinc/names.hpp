// BOINC's names for vendors, projects and command-line flags.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retime/model/host.hpp"

namespace retime::boinc {

std::string_view coproc_type(Vendor vendor);
std::optional<Vendor> vendor_of_type(std::string_view type);

// Equal for two URLs that the client takes for one project.
std::string comparable_url(std::string_view url);

// Whether an <exclude_gpu> with the first URL applies to the project. A client whose version is not
// known is taken to be an old one, which keeps the app off fewer cards.
bool rule_names_project(std::string_view rule_url, std::string_view project_url,
                        const ClientVersion& client);

// The part of a file's name that stands for the project, as in job_log_<stem>.txt.
std::string file_stem(std::string_view url);

// The client takes each flag with one dash or two.
bool is_flag(std::string_view argument, std::string_view name);
bool has_flag(const std::vector<std::string>& arguments, std::string_view name);

}  // namespace retime::boinc
