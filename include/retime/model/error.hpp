// The one exception type. Its message says what failed and on which file; its remedy, what to do.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "retime/model/finding.hpp"

namespace retime {

// Each value is the exit code.
enum class Failure {
    usage = 64,
    bad_input = 65,
    no_data = 66,
    unavailable = 69,
    bug = 70,
    io = 74,
    deferred = 75,
    permission = 77,
    configuration = 78,
    left_stopped = 80,
};

class Error : public std::runtime_error {
public:
    Error(Failure failure, const std::string& message, std::string remedy = {},
          std::optional<FindingCode> finding = {})
        : std::runtime_error(message),
          failure_(failure),
          remedy_(std::move(remedy)),
          finding_(finding) {}

    Failure failure() const { return failure_; }
    const std::string& remedy() const { return remedy_; }

    // The code of the finding that this failure amounts to, if any.
    std::optional<FindingCode> finding() const { return finding_; }

private:
    Failure failure_;
    std::string remedy_;
    std::optional<FindingCode> finding_;
};

// What `work` throws, if anything. Any other exception is a bug of ours.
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

}  // namespace retime
