// Runs one client's share of the work, so that its failure does not stop the others'.
#pragma once

#include <optional>

#include "retime/model/error.hpp"

namespace retime::commands {

template <class Work>
std::optional<Error> failure_of(const Work& work) {
    try {
        work();
        return std::nullopt;
    } catch (const Error& error) {
        return error;
    } catch (const std::exception& error) {
        return Error(Failure::bug, std::string{"internal error: "} + error.what(),
                     "please report this");
    }
}

}  // namespace retime::commands
