#include "retime/os/socket.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cmath>
#include <cstring>

#include "retime/model/error.hpp"
#include "retime/os/clock.hpp"

namespace retime::os {
namespace {

// A tracer stops a process too, but only for moments.
constexpr Seconds time_to_look_stopped{2};

// The kernel connects and takes a request at once, unless the server's queue is full.
constexpr std::chrono::seconds time_to_connect{3};

[[noreturn]] void throw_unreachable(std::string_view name, std::string_view cause) {
    throw Error(Failure::unavailable,
                fmt::format("the client does not answer on {}: {}", name, cause));
}

// Unlike a client that we may not reach, a frozen one runs no tasks, and so amounts to a finding.
[[noreturn]] void throw_frozen(const std::string& message, const std::string& remedy) {
    throw Error(Failure::unavailable, message, remedy, FindingCode::client_unreachable);
}

[[noreturn]] void throw_silent(std::string_view name, Seconds time) {
    throw_frozen(
        fmt::format("the client has not answered for {:.0f} s on {}, so it may be running no tasks",
                    time.count(), name),
        "if it stays so, restart BOINC");
}

[[noreturn]] void throw_failed_call(std::string_view name) {
    if (errno == EAGAIN || errno == EINPROGRESS) throw_silent(name, time_to_connect);
    throw_unreachable(name, std::strerror(errno));
}

Descriptor make_socket(int family) {
    Descriptor socket{::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const timeval timeout{.tv_sec = time_to_connect.count(), .tv_usec = 0};
    if (!socket ||
        ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) != 0) {
        throw_errno("make", "a socket");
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
        throw_failed_call(name);
    }
}

}  // namespace

Socket::Socket(Descriptor descriptor, std::string name, const Process& server, Seconds patience)
    : descriptor_(std::move(descriptor)),
      name_(std::move(name)),
      server_(server.id().pid),
      patience_(patience) {}

Socket Socket::to_port(const Process& server, int port, Seconds patience) {
    Socket socket{make_socket_beside(server), fmt::format("port {}", port), server, patience};
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    connect_to(socket.descriptor_, address, socket.name_);
    return socket;
}

Socket Socket::to_path(const Process& server, const Path& path, Seconds patience) {
    Socket socket{make_socket(AF_UNIX), path, server, patience};
    // Through a descriptor, as an address holds only 107 bytes of path.
    const Descriptor node{::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    if (!node) throw_failed_call(socket.name_);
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
        if (count < 0) throw_failed_call(name_);
        bytes.remove_prefix(static_cast<std::size_t>(count));
    }
}

void Socket::wait_for_reply() const {
    const Seconds deadline = system_clock().monotonic() + patience_;
    pollfd reply{.fd = descriptor_.get(), .events = POLLIN};
    for (;;) {
        const auto slice =
            std::min<Seconds>(time_to_look_stopped, deadline - system_clock().monotonic());
        if (slice <= Seconds{}) throw_silent(name_, patience_);
        const int ready = ::poll(&reply, 1, static_cast<int>(std::ceil(slice.count() * 1000)));
        if (ready > 0) return;
        if (ready < 0 && errno != EINTR) throw_failed_call(name_);
        throw_if_interrupted();
        if (const auto server = Process::find(server_); server && server->is_stopped()) {
            throw_frozen(fmt::format("the client (process {}) is frozen, as by Ctrl-Z or SIGSTOP, "
                                     "so it starts and reports no tasks",
                                     server_),
                         fmt::format("let it go on with `sudo kill -CONT {}`", server_));
        }
    }
}

std::string Socket::receive_until(char terminator, std::size_t size_limit) {
    std::string message;
    std::array<char, 65536> block;
    while (!message.ends_with(terminator)) {
        wait_for_reply();
        const ssize_t count = ::recv(descriptor_.get(), block.data(), block.size(), 0);
        if (count < 0) throw_failed_call(name_);
        if (count == 0) throw_unreachable(name_, "it closed the connection");
        message.append(block.data(), static_cast<std::size_t>(count));
        if (message.size() > size_limit) throw_unreachable(name_, "its reply has no end");
    }
    message.pop_back();
    return message;
}

bool is_port_free(int port) {
    const Descriptor socket = make_socket(AF_INET);
    const int on = 1;
    sockaddr_in any{};
    any.sin_family = AF_INET;
    any.sin_port = htons(static_cast<std::uint16_t>(port));
    return ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) == 0;
}

}  // namespace retime::os
