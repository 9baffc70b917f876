// A stream to a server on this machine, with a time-out on every call.
#pragma once

#include <string>
#include <string_view>

#include "retime/os/descriptor.hpp"
#include "retime/os/process.hpp"

namespace retime::os {

class Socket {
public:
    // To a loopback port, in the server's own network namespace.
    static Socket to_port(const Process& server, int port);

    // To a Unix socket, which must be the server's.
    static Socket to_path(const Process& server, const Path& path);

    void send(std::string_view bytes);
    std::string receive_until(char terminator, std::size_t size_limit);

private:
    Socket(Descriptor descriptor, std::string name);

    Descriptor descriptor_;
    std::string name_;
};

}  // namespace retime::os
