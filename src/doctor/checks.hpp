// The checks that make up a diagnosis.
#pragma once

#include "retime/doctor/diagnosis.hpp"
#include "retime/plan/eligibility.hpp"

namespace retime::doctor {

void check_kernel_images(const DoctorInput& input, const Project& project, Diagnosis& diagnosis);
void check_failures(const DoctorInput& input, const Project& project, Diagnosis& diagnosis);

// Tasks that have stalled, or that will be late.
void check_progress(const DoctorInput& input, Findings& findings);
std::optional<Finding> check_stall(const DoctorInput& input, const Project& project,
                                   const Task& task, const plan::RunTimes* times);

// Cards in use that run nothing, with the cause.
void check_idle_cards(const DoctorInput& input, Findings& findings);

// Settings that have no effect.
void check_cc_config(const DoctorInput& input, Findings& findings);
void check_app_config(const DoctorInput& input, const Project& project, Findings& findings);
void check_stray_configs(const DoctorInput& input, Findings& findings);

// Cards that a shell can see and the client could not: a finding for each vendor, with the
// likeliest cause.
void check_unseen_cards(const DoctorInput& input, Findings& findings);

// Adds to each of the plan's card-unused findings what use_all_gpus would do.
void explain_unused_cards(const DoctorInput& input, Plan& plan);

// Cards that the client uses under two numbers.
void check_repeated_cards(const DoctorInput& input, Findings& findings);

// Whether the running client uses fewer of this vendor's cards than cc_config.xml now gives it.
bool awaits_restart(const DoctorInput& input, Vendor vendor);

// Gives `finding` the ways to keep this version's tasks from failing on these cards.
void add_remedies(const DoctorInput& input, const Project& project, const AppVersion& version,
                  const std::vector<Card>& cards, Finding& finding, Diagnosis& diagnosis);

inline std::vector<plan::CardAccess> cards_of(const DoctorInput& input, const Project& project,
                                              const AppVersion& version) {
    return plan::card_access(input.host().cards, project, version, version.resources, input.compat);
}

// "<ignore_ati_dev>0</ignore_ati_dev>".
std::string ignore_option(CardId card);

inline std::string cc_config_path(const DoctorInput& input) {
    return input.files.folder / "cc_config.xml";
}

std::string labels_of(const std::vector<Card>& cards);

// Commands for the user to type, in backquotes, that reach this client.
std::string boinccmd(const DoctorInput& input, std::string_view arguments);
std::string reread_command(const DoctorInput& input);
std::string project_command(const DoctorInput& input, const Project& project,
                            std::string_view operation);
std::string task_command(const DoctorInput& input, const Project& project, const Task& task,
                         std::string_view operation);

}  // namespace retime::doctor
