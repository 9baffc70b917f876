// A stream to a server on this machine, with a time-out on every call.
#pragma once

#include <string>
#include <string_view>

#include "retime/os/descriptor.hpp"
#include "retime/os/process.hpp"

namespace retime::os {

// A call fails once the server has been silent for `patience`, or sooner if its process is stopped.
class Socket {
public:
    // To a loopback port, in the server's own network namespace.
    static Socket to_port(const Process& server, int port, Seconds patience);

    // To a Unix socket, which must be the server's.
    static Socket to_path(const Process& server, const Path& path, Seconds patience);

    void send(std::string_view bytes);
    std::string receive_until(char terminator, std::size_t size_limit);

private:
    Socket(Descriptor descriptor, std::string name, const Process& server, Seconds patience);
    void wait_for_reply() const;

    Descriptor descriptor_;
    std::string name_;
    int server_;
    Seconds patience_;
};

// Whether a server could listen on it, as BOINC does.
bool is_port_free(int port);

}  // namespace retime::os
