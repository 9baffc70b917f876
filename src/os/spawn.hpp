// fork and exec, with a failure on the far side of the fork reported on this one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "retime/os/identity.hpp"

namespace retime::os {

struct Image {
    const std::string& program;
    const std::vector<std::string>& arguments;
    const std::vector<std::string>& environment;
    int fallback = -1;  // an open copy of the program, for a user who cannot reach its folder
};

// Runs `prepare` in the child, in a session of its own with default signals. It returns false,
// with errno set, to give up.
int spawn(const Image& image, const std::function<bool()>& prepare);

// These are for `prepare`.
bool regain_root();
bool become_for_good(const Credentials& user);
bool redirect(int from, int to);

}  // namespace retime::os
