// Starts the clients that `split` adds, as the main one is started. Tests have a fake.
#pragma once

#include "retime/client/client.hpp"

namespace retime::client {

class Launcher {
public:
    virtual ~Launcher() = default;

    virtual std::unique_ptr<Client> client_in(const os::Path& data_dir) = 0;
    virtual bool is_port_free(int port) = 0;

    // Throws if `start` would. Says whether the client would come back after a reboot.
    virtual bool check_start(const os::Path& main_dir) = 0;

    // The main client must be running, and this one must not. Returns once there is a process.
    virtual void start(const os::Path& data_dir, int port) = 0;

    // For good: not even a reboot starts it again. It need not be running.
    virtual void stop(const os::Path& data_dir) = 0;
};

Launcher& system_launcher();

}  // namespace retime::client
