#include "retime/os/worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace retime::os {
namespace {

bool is_readable(const Descriptor& line) {
    pollfd watched{.fd = line.get(), .events = POLLIN};
    return ::poll(&watched, 1, 0) > 0;
}

// Not PR_SET_PDEATHSIG, which is forgotten at every change of user.
bool terminate_on_hangup(const Descriptor& line) {
    if (::fcntl(line.get(), F_SETOWN, ::getpid()) != 0 ||
        ::fcntl(line.get(), F_SETSIG, SIGTERM) != 0 || ::fcntl(line.get(), F_SETFL, O_ASYNC) != 0) {
        return false;
    }
    return !is_readable(line) || ::raise(SIGTERM) == 0;
}

[[noreturn]] void work(const Descriptor& line, const std::function<std::string()>& job) noexcept {
    if (!terminate_on_hangup(line)) std::_Exit(EXIT_FAILURE);
    const std::string answer = job();
    std::fflush(nullptr);
    const bool is_sent = ::send(line.get(), answer.data(), answer.size(), MSG_NOSIGNAL) ==
                         static_cast<ssize_t>(answer.size());
    std::_Exit(is_sent ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace

Worker::Worker(const std::function<std::string()>& job) {
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        throw_errno("start", "a process");
    }
    line_ = Descriptor{ends[0]};
    const Descriptor theirs{ends[1]};
    std::fflush(nullptr);
    pid_ = ::fork();
    if (pid_ < 0) throw_errno("start", "a process");
    if (pid_ > 0) return;
    line_ = Descriptor{};
    work(theirs, job);
}

Worker::~Worker() {
    if (pid_ == 0) return;
    dismiss();
    answer();
}

bool Worker::has_ended() const {
    return is_readable(line_);
}

void Worker::dismiss() {
    ::shutdown(line_.get(), SHUT_WR);
}

std::optional<std::string> Worker::answer() {
    std::string answer;
    std::array<char, 4096> buffer{};
    for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);) {
        count = ::read(line_.get(), buffer.data(), buffer.size());
        if (count > 0) answer.append(buffer.data(), static_cast<std::size_t>(count));
    }
    int status = 0;
    const bool succeeded = ::waitpid(std::exchange(pid_, 0), &status, 0) > 0 && WIFEXITED(status) &&
                           WEXITSTATUS(status) == EXIT_SUCCESS;
    return succeeded ? std::optional{answer} : std::nullopt;
}

}  // namespace retime::os
