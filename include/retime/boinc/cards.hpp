// coproc_info.xml, and the client's choice of which of those cards to use.
#pragma once

#include <string_view>
#include <vector>

#include "retime/boinc/client_config.hpp"

namespace retime::boinc {

// In vendor and device order. Throws, naming `origin`, if the file is damaged.
std::vector<Card> parse_cards(std::string_view text, std::string_view origin,
                              const ClientConfig& config);

// At a state file's <coproc_cuda> or the like: that vendor's best card, once for each in use.
// False at any other tag.
bool read_card_summary(Scanner& scanner, std::vector<Card>& cards);

}  // namespace retime::boinc
