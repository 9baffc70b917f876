#include "fake/prober.hpp"

namespace retime::fake {

FakeProber::FakeProber(FakeClock& clock, const FakeBoinc& boinc,
                       const std::map<CardId, Flops>& speeds)
    : clock_(clock), clients_{&boinc} {
    for (const Card& card : boinc.host().cards) {
        const bool has_cuda = card.id.vendor == Vendor::nvidia;
        devices_.push_back({.backend = has_cuda ? probe::Backend::cuda : probe::Backend::opencl,
                            .index = static_cast<int>(devices_.size()),
                            .name = card.name,
                            .vendor = card.id.vendor,
                            .pci = card.pci,
                            .uuid = "GPU-" + card.pci});
        if (speeds.contains(card.id)) speeds_[card.pci] = speeds.at(card.id);
    }
}

probe::DeviceList FakeProber::list(const probe::ClientEnvironment&) {
    return {devices_};
}

std::vector<probe::Measurement> FakeProber::measure(const std::vector<probe::Device>& devices,
                                                    const probe::ClientEnvironment&) {
    std::vector<probe::Measurement> results;
    for (const probe::Device& device : devices) {
        const bool was_busy = is_busy(device);
        clock_.wait(time_per_card);
        ++measurements;
        probe::Measurement& result = results.emplace_back();
        if (!speeds_.contains(device.pci)) {
            result.failure = "the card did not answer";
            continue;
        }
        result.speed = {.source = Source::measured,
                        .fp32 = speeds_.at(device.pci),
                        .backend = device.backend == probe::Backend::cuda ? "cuda" : "opencl"};
        if (was_busy || is_busy(device)) {
            ++measurements_while_busy;
            result.speed->fp32 = result.speed->fp32 * 0.5;
            result.speed->doubtful = true;
            result.speed->note = "another process was using the card";
        }
    }
    return results;
}

bool FakeProber::is_busy(const probe::Device& device) const {
    return std::ranges::any_of(clients_, [&](const FakeBoinc* boinc) {
        return std::ranges::any_of(boinc->host().cards, [&](const Card& card) {
            return card.pci == device.pci && boinc->is_busy(card.id);
        });
    });
}

}  // namespace retime::fake
