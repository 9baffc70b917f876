// A project's server with one app version. It sets `flops` as estimate_flops does in BOINC's
// scheduler, and knows nothing of how the product reads that figure.
#pragma once

#include <deque>
#include <functional>
#include <set>

#include "fake/server.hpp"

namespace retime::simulation {

enum class Regime {
    learnt,  // as peak, until it has validated 11 of the host's results
    peak,    // the best card's peak, scaled by the efficiency of all hosts
    blind,   // a guess from the CPU's speed
    old,     // as peak, and the client is left to correct it with its DCF
};
inline constexpr std::array all_regimes{Regime::learnt, Regime::peak, Regime::blind, Regime::old};

constexpr std::string_view to_string(Regime regime) {
    return std::array{"learnt", "peak", "blind", "old"}.at(static_cast<std::size_t>(regime));
}

// The share of a card's peak that the project's app reaches.
inline constexpr double efficiency = 0.1;

class Server : public fake::Server {
public:
    using TaskSource = std::function<fake::NewTask()>;

    Server(Regime regime, const Host& host, const Resources& resources, TaskSource next_task);

    fake::Reply answer(const fake::Request& request) override;
    Flops flops() const;

    // Starts from the record of a host that has long run at this speed.
    void inherit_record(Flops speed);

    // Whether `flops` comes from this client's results, and hardly at all from an inherited record.
    bool has_learnt() const;

private:
    struct Sample {
        WallTime validated;
        double seconds_per_op = 0;
    };

    void validate(double seconds_per_op);

    Regime regime_;
    Resources resources_;
    Flops peak_;
    Flops blind_guess_;
    TaskSource next_task_;
    std::set<std::string> reported_;
    std::deque<Sample> pending_;
    int validated_ = 0;
    double seconds_per_op_ = 0;
    double inherited_share_ = 0;  // of that mean
};

}  // namespace retime::simulation
