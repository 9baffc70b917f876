// Fits a project's duration correction factor to its job log.
#pragma once

#include <optional>
#include <span>

#include "retime/model/host.hpp"

namespace retime::plan {

struct Retiming {
    Flops server;
    Flops planned;
};

// The factor that would have made the logged jobs' estimates right, had the planned `flops` been
// in force. None without a log.
std::optional<double> fit_dcf(std::span<const LoggedJob> jobs, std::span<const Retiming> versions);

}  // namespace retime::plan
