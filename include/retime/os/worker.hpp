// A copy of this process that does one job beside it, and sends back a short answer.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "retime/os/descriptor.hpp"

namespace retime::os {

class Worker {
public:
    // `job` must not throw. It is sent SIGTERM when it is dismissed, or when we die.
    explicit Worker(const std::function<std::string()>& job);
    Worker(const Worker&) = delete;
    ~Worker();

    bool has_ended() const;
    void dismiss();

    // Waits for the end. Nothing if the job died without an answer.
    std::optional<std::string> answer();

private:
    Descriptor line_;
    int pid_ = 0;
};

}  // namespace retime::os
