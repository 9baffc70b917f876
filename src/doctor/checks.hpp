// The checks, each of which adds to a diagnosis what it finds in one project.
#pragma once

#include "retime/doctor/diagnosis.hpp"

namespace retime::doctor {

void check_kernel_images(const Case& facts, const Project& project, Diagnosis& diagnosis);
void check_failures(const Case& facts, const Project& project, Diagnosis& diagnosis);
void check_app_config(const Case& facts, const Project& project, Findings& findings);

// Gives `finding` the ways to keep this version's tasks from failing on these cards.
void add_remedies(const Case& facts, const Project& project, const AppVersion& version,
                  const std::vector<Card>& cards, Finding& finding, std::vector<ExcludeGpu>& rules);

std::string labels_of(const std::vector<Card>& cards);

}  // namespace retime::doctor
