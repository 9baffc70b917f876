// A temporary folder that goes with its owner.
#pragma once

#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "retime/model/error.hpp"
#include "retime/os/file.hpp"

namespace retime::testing {

class Scratch {
public:
    explicit Scratch(const os::Path& parent = std::filesystem::temp_directory_path()) {
        std::string name = parent / "retime-test-XXXXXX";
        if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
        path_ = name;
    }
    Scratch(const Scratch&) = delete;
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const os::Path& path() const { return path_; }

    void write(const os::Path& name, std::string_view text) const {
        std::filesystem::create_directories((path_ / name).parent_path());
        std::ofstream{path_ / name, std::ios::binary} << text;
    }

private:
    os::Path path_;
};

// "65: message" for the Error that `action` throws; empty if it throws none.
template <class Action>
std::string failure_of(Action action) {
    try {
        action();
        return "";
    } catch (const Error& error) {
        return std::to_string(static_cast<int>(error.failure())) + ": " + error.what();
    }
}

}  // namespace retime::testing
