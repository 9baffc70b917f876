// For the files that define the store's queries.
#pragma once

#include "database.hpp"
#include "retime/store/store.hpp"

namespace retime::store {

// `work` may be called twice, so it keeps nothing between calls.
template <class Work>
auto Store::read(const Work& work) {
    try {
        return work(*database_);
    } catch (const Damaged& damage) {
        repair(damage.what());
    }
    return work(*database_);
}

// Each throws Damaged for what we could not have written.
std::optional<Journal> journal_in(Database& database);
EditHistory edits_in(Database& database, std::optional<Field> only);

}  // namespace retime::store
