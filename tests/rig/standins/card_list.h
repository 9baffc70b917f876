#pragma once

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace rig {

/// Reads the cards in an environment variable, or in `fallback` if that is unset. Semicolons
/// separate cards; each is the fields that its `operator>>` reads, followed by its name.
template <typename Card>
std::vector<Card> read_cards(const char* variable, const char* fallback) {
    const char* value = std::getenv(variable);
    std::istringstream list(value != nullptr ? value : fallback);
    std::vector<Card> cards;
    for (Card card; std::getline(list >> card >> std::ws, card.name, ';');) cards.push_back(card);
    return cards;
}

}  // namespace rig
