#include "retime/os/socket.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "retime/model/error.hpp"
#include "retime/os/clock.hpp"

namespace retime::os {
namespace {

[[noreturn]] void throw_unreachable(std::string_view name, std::string_view cause) {
    throw Error(Failure::unavailable,
                fmt::format("the client does not answer on {}: {}", name, cause));
}

const char* errno_text() {
    return errno == EAGAIN || errno == EINPROGRESS ? "timed out" : std::strerror(errno);
}

Descriptor make_socket(int family) {
    Descriptor socket{::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    // A client that is checking large files at its start can be this slow to answer.
    const timeval timeout{.tv_sec = 60, .tv_usec = 0};
    for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
        if (!socket ||
            ::setsockopt(socket.get(), SOL_SOCKET, direction, &timeout, sizeof timeout) != 0) {
            throw_errno("make", "a socket");
        }
    }
    return socket;
}

// The same port number in our own namespace could be another client's.
Descriptor make_socket_beside(const Process& server) {
    if (server.shares_our_namespace("net")) return make_socket(AF_INET);
    const AsRoot root;
    const Descriptor ours = Process::self().open_namespace("net");
    if (::setns(server.open_namespace("net").get(), CLONE_NEWNET) != 0) {
        throw_errno("enter", "the client's network namespace");
    }
    Descriptor socket = make_socket(AF_INET);
    if (::setns(ours.get(), CLONE_NEWNET) != 0) {
        throw_errno("leave", "the client's network namespace");
    }
    return socket;
}

template <class Address>
void connect_to(const Descriptor& socket, const Address& address, std::string_view name) {
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        throw_unreachable(name, errno_text());
    }
}

}  // namespace

Socket::Socket(Descriptor descriptor, std::string name)
    : descriptor_(std::move(descriptor)), name_(std::move(name)) {}

Socket Socket::to_port(const Process& server, int port) {
    Socket socket{make_socket_beside(server), fmt::format("port {}", port)};
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    connect_to(socket.descriptor_, address, socket.name_);
    return socket;
}

Socket Socket::to_path(const Process& server, const Path& path) {
    Socket socket{make_socket(AF_UNIX), path};
    // Through a descriptor, as an address holds only 107 bytes of path.
    const Descriptor node{::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    if (!node) throw_unreachable(socket.name_, errno_text());
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    fmt::format("/proc/self/fd/{}", node.get()).copy(address.sun_path, sizeof address.sun_path - 1);
    connect_to(socket.descriptor_, address, socket.name_);

    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(socket.descriptor_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        peer.pid != server.id().pid) {
        throw_unreachable(socket.name_, "another process has that socket");
    }
    return socket;
}

void Socket::send(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::send(descriptor_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) throw_unreachable(name_, errno_text());
        bytes.remove_prefix(static_cast<std::size_t>(count));
    }
}

std::string Socket::receive_until(char terminator, std::size_t size_limit) {
    std::string message;
    std::array<char, 65536> block;
    while (!message.ends_with(terminator)) {
        const ssize_t count = ::recv(descriptor_.get(), block.data(), block.size(), 0);
        if (count < 0 && errno == EINTR) {
            throw_if_interrupted();
            continue;
        }
        if (count <= 0) {
            throw_unreachable(name_, count == 0 ? "it closed the connection" : errno_text());
        }
        message.append(block.data(), static_cast<std::size_t>(count));
        if (message.size() > size_limit) throw_unreachable(name_, "its reply has no end");
    }
    message.pop_back();
    return message;
}

}  // namespace retime::os
