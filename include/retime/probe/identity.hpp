// Which of the probes' devices is which of BOINC's cards.
#pragma once

#include "retime/probe/device.hpp"

namespace retime::probe {

struct Match {
    std::vector<Device> candidates;
    bool sure = true;
};

// By PCI address where both sides have one, else by name and order. `cards` is all of the host's.
Match match_card(const Card& card, const std::vector<Card>& cards, const DeviceList& device_list,
                 Backend backend);

// Whether two entries of the list are surely one card, under two back ends or OpenCL platforms.
bool is_same_card(const Device& a, const Device& b, const DeviceList& device_list);

// Whether they could be one card, or slices of one, so that measuring one could disturb the other.
bool may_share_a_card(const Device& a, const Device& b);

// The host's GPUs, numbered as a client would number them, for when there is no client.
std::vector<Card> cards_in(const DeviceList& device_list);

// The same in every client that sees the card, where BOINC records its address.
std::string place_of(const Card& card);

// Changes when the card or its driver does, and so keys the cache of speeds.
std::string cache_key(const Card& card);

// The key that release 0.1.0 stored.
std::string numbered_cache_key(const Card& card);

}  // namespace retime::probe
