#include "spawn.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "retime/os/child.hpp"

namespace retime::os {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

// Whoever started us may have left a lock or a pipe open, and would wait on it for ever.
void shed_inheritance() {
    constexpr long most_descriptors = 4096;
    const long end = std::min(::sysconf(_SC_OPEN_MAX), most_descriptors);
    for (int fd = STDERR_FILENO + 1; fd < end; ++fd) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    for (int signal = 1; signal < SIGRTMIN; ++signal) std::signal(signal, SIG_DFL);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace

int spawn(const Image& image, const std::function<bool()>& prepare) {
    const auto arguments = c_strings(image.arguments);
    const auto environment = c_strings(image.environment);
    int ends[2];
    if (::pipe2(ends, O_CLOEXEC) != 0) throw_errno("start", image.program);
    const Descriptor complaints{ends[0]};
    Descriptor complain{ends[1]};

    const int pid = ::fork();
    if (pid < 0) throw_errno("start", image.program);
    if (pid == 0) {
        ::setsid();
        shed_inheritance();
        if (redirect(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) && prepare()) {
            ::execve(image.program.c_str(), arguments.data(), environment.data());
            if (errno == EACCES && image.fallback >= 0) {
                ::fexecve(image.fallback, arguments.data(), environment.data());
            }
        }
        const int error = errno;
        ::_exit(::write(complain.get(), &error, sizeof error) < 0 ? 126 : 127);
    }

    complain = Descriptor{};
    int error = 0;
    if (::read(complaints.get(), &error, sizeof error) <= 0) return pid;
    ::waitpid(pid, nullptr, 0);
    errno = error;
    throw_errno("start", image.program);
}

void replace_self(const LaunchSpec& launch) {
    shed_inheritance();
    ::execve(launch.program.c_str(), c_strings(launch.arguments).data(),
             c_strings(launch.environment).data());
    throw_errno("start", launch.program);
}

bool regain_root() {
    return !has_set_root_aside() ||
           (::seteuid(0) == 0 && ::setegid(::getgid()) == 0 && ::setgroups(0, nullptr) == 0);
}

bool become_for_good(const Credentials& user) {
    if (!has_set_root_aside()) return true;
    return ::seteuid(0) == 0 && ::setgroups(user.groups.size(), user.groups.data()) == 0 &&
           ::setresgid(user.group, user.group, user.group) == 0 &&
           ::setresuid(user.user, user.user, user.user) == 0;
}

bool redirect(int from, int to) {
    return from >= 0 && ::dup2(from, to) >= 0;
}

}  // namespace retime::os
