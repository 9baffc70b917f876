// Measures the cards, with every client that uses them paused. One client is a list of one.
#pragma once

#include <span>

#include "retime/commands/data_dir.hpp"
#include "retime/os/identity.hpp"

namespace retime::commands {

enum class Cards { all, unknown };

// Lists the devices, and says whether any of these cards is there to be measured.
bool choose_cards(DataDir& dir, const client::ClientState& state, Cards which);

struct ClientToPause {
    DataDir& dir;
    os::Credentials owner = os::acting_credentials();  // everything is done to it as this user
};

// Measures the chosen cards. No client is paused until all of them can be without losing much
// work. Each is running as before when this returns or throws.
void measure(std::span<const ClientToPause> clients);

std::vector<report::Device> describe_cards(const std::vector<Card>& cards,
                                           const probe::GpuSpeeds& speeds);

}  // namespace retime::commands
