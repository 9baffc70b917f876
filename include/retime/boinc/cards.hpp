// coproc_info.xml, and the client's choice of which of those cards to use.
#pragma once

#include <string_view>
#include <vector>

#include "retime/boinc/client_config.hpp"

namespace retime::boinc {

// What the client itself puts where it cannot work out a peak.
inline constexpr Flops placeholder_peak{1e11};

// In vendor and device order. Throws, naming `origin`, if the file is damaged.
std::vector<Card> parse_cards(std::string_view text, std::string_view origin,
                              const ClientConfig& config);

// What the client noted, in the same file, of the drivers that it could not use.
std::vector<std::string> parse_detection_warnings(std::string_view text);

// The cards in the same file that are not NVIDIA's, AMD's or Intel's, such as "Mali-T628".
std::vector<std::string> parse_other_card_names(std::string_view text);

// What a client that found the cards `after` would lack of those that it used `before`:
// "nvidia:1 (GeForce GT 430)", or "OpenCL on" or "CUDA on" that card.
std::vector<std::string> cards_missing_from(const std::vector<Card>& after,
                                            const std::vector<Card>& before);

// At a state file's <coproc_cuda> or the like: that vendor's best card, once for each in use.
// False at any other tag.
bool read_card_summary(Scanner& scanner, std::vector<Card>& cards);

}  // namespace retime::boinc
