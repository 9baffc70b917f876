// The store's tables, and the steps from each released layout to the next.
#pragma once

#include "database.hpp"

namespace retime::store {

// 0 for an empty file. Throws for a later release's.
int schema_version(Database& database);

void migrate(Database& database);

}  // namespace retime::store
