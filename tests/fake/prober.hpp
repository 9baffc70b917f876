// GPUs whose speeds the test chooses.
#pragma once

#include "fake/boinc.hpp"
#include "retime/probe/prober.hpp"

namespace retime::fake {

class FakeProber : public probe::Prober {
public:
    // The cards are the client's, and need PCI addresses. One without a speed fails its
    // measurement.
    FakeProber(FakeClock& clock, const FakeBoinc& boinc, const std::map<CardId, Flops>& speeds);

    // Another client on the same cards, which it may number differently.
    void add_client(const FakeBoinc& boinc) { clients_.push_back(&boinc); }

    probe::DeviceList list(const probe::ClientEnvironment& environment) override;
    std::vector<probe::Measurement> measure(const std::vector<probe::Device>& devices,
                                            const probe::ClientEnvironment& environment) override;

    Seconds time_per_card{3};
    int measurements = 0;  // of one card each
    int measurements_while_busy = 0;

private:
    bool is_busy(const probe::Device& device) const;

    FakeClock& clock_;
    std::vector<const FakeBoinc*> clients_;
    std::vector<probe::Device> devices_;
    std::map<std::string, Flops> speeds_;  // by PCI address
};

}  // namespace retime::fake
