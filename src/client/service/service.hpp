// Stops and starts a client through whatever started it.
#pragma once

#include "../rpc.hpp"

namespace retime::client {

// Throws, saying what to do instead, if we could not bring this client back.
ServiceSpec identify_service(const os::Process& client, const os::Path& data_dir,
                             const ServiceCommands& commands);

struct Service {
    ServiceSpec spec;
    os::Path data_dir;
    ServiceCommands commands;

    // Returns once the process has gone, which can be a minute after it closes its port.
    void stop(const os::Process& client, Rpc& rpc) const;

    // Returns once a client is there, though it may not answer yet. A client that was started by
    // hand runs as `user`, for which a journal is not trusted.
    void start(const os::Credentials& user) const;

    // Notes, where only root can write, that root is about to stop this client. Root starts
    // nothing on the word of a journal alone, since the folder's owner could have forged it.
    void write_stop_marker() const;
    void require_stop_marker() const;
    void remove_stop_marker() const;
};

}  // namespace retime::client
