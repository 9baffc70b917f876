// The changes that put back what we overwrote.
#pragma once

#include "retime/model/edit_history.hpp"
#include "retime/model/plan.hpp"

namespace retime::plan {

// Values that the client or a server has changed since are left alone, and so is any bound that a
// started task now depends on.
Plan make_undo_plan(const Host& host, const EditHistory& edit_history);

}  // namespace retime::plan
