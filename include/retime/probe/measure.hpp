// Measures cards, with one back end for all of a vendor's cards where one can serve them all.
#pragma once

#include <functional>

#include "retime/probe/identity.hpp"

namespace retime::probe {

using Measure = std::function<std::vector<Measurement>(const std::vector<Device>&)>;

// Why no back end has a device for this card, if none has.
std::optional<std::string> obstacle_to_measuring(const Card& card, const std::vector<Card>& cards,
                                                 const DeviceList& device_list);

// A speed for each of `wanted`: measured, or else nominal with the reason. `known` are the speeds
// of the cards that they will be compared with.
Speeds measure_gpus(const std::vector<Card>& wanted, const std::vector<Card>& cards,
                    const Speeds& known, const DeviceList& device_list, const Measure& measure);

}  // namespace retime::probe
