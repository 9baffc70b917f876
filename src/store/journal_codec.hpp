// The journal as CBOR, which unlike JSON carries names that are not UTF-8.
#pragma once

#include "retime/model/journal.hpp"

namespace retime::store {

std::string encode(const Journal& journal);
std::optional<Journal> decode(const std::string& bytes);

}  // namespace retime::store
