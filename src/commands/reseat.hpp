// Lets suspended tasks go in an order that puts each back on its card.
#pragma once

#include "site.hpp"

namespace retime::commands {

// The tasks that must be suspended for the journal's waves and snoozes to take effect before the
// client starts anything of its own accord. Never one that is suspended already.
std::vector<TaskId> tasks_to_hold(const Host& host, const Journal& journal);

// Resumes the waves one by one, then every other task that the journal holds. Returns once
// that would outlast a power cut.
void release_tasks(Site& site, const os::Process& client, client::Rpc& rpc, const Journal& journal);

}  // namespace retime::commands
