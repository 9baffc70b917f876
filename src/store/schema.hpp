// The store's tables, the steps from each released layout to the next, and saving what can be
// saved of a damaged file.
#pragma once

#include <set>

#include "database.hpp"

namespace retime::store {

// In memory, with every table.
std::unique_ptr<Database> empty_database(const os::Path& file);

// Writes nothing if it is up to date. Throws for a later release's format.
void migrate(Database& database);

// Copies into the empty `database` each table that can still be read whole from `image`, the bytes
// of a damaged file. Returns the names of the others.
std::set<std::string> salvage(std::string image, Database& database);

}  // namespace retime::store
