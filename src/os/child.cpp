#include "retime/os/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "spawn.hpp"

namespace retime::os {
namespace {

// Not a pipe: a daemon that the child starts would hold a pipe open, and die when we closed it.
Descriptor make_capture() {
    Descriptor capture{::memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    if (!capture) throw_errno("capture", "a program's output");
    return capture;
}

Descriptor make_input(std::string_view text) {
    Descriptor input{::memfd_create("input", MFD_CLOEXEC)};
    if (!input || ::pwrite(input.get(), text.data(), text.size(), 0) != std::ssize(text)) {
        throw_errno("prepare", "a program's input");
    }
    return input;
}

std::string captured(const Descriptor& capture) {
    std::string text(mebibyte, '\0');
    const ssize_t count = ::pread(capture.get(), text.data(), text.size(), 0);
    text.resize(count > 0 ? static_cast<std::size_t>(count) : 0);
    return text;
}

int open_log(const std::string& path) {
    constexpr int flags = O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
    const int log = path.empty() ? -1 : ::open(path.c_str(), flags);
    return log >= 0 ? log : ::open("/dev/null", flags);
}

// As far as this user may; a client with the wrong priority beats none.
void apply_scheduling(const LaunchSpec& launch) {
    constexpr int ioprio_who_process = 1;
    ::setpriority(PRIO_PROCESS, 0, launch.nice);
    ::syscall(SYS_ioprio_set, ioprio_who_process, 0, launch.io_priority);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (const int cpu : launch.cpus) CPU_SET(cpu, &cpus);
    if (!launch.cpus.empty()) ::sched_setaffinity(0, sizeof cpus, &cpus);
}

}  // namespace

std::string Outcome::explanation() const {
    auto complaint = trimmed(errors);
    complaint.remove_prefix(complaint.rfind('\n') + 1);
    return complaint.empty() ? ending : fmt::format("{}: {}", ending, complaint);
}

Child::Child(const Command& command)
    : kill_on_exit_(command.kill_on_exit), output_(make_capture()), errors_(make_capture()) {
    const std::string& program = command.arguments.at(0);
    Descriptor fallback;
    if (has_set_root_aside() && !command.privileged && !command.is_untrusted) {
        const AsRoot root;  // safe: the program is ours or the system's
        fallback = Descriptor{::open(program.c_str(), O_PATH | O_CLOEXEC)};
    }
    Credentials acting = acting_credentials();
    acting.groups.insert(acting.groups.end(), command.extra_groups.begin(),
                         command.extra_groups.end());
    const Descriptor input = command.input.empty() ? Descriptor{} : make_input(command.input);
    pid_ = spawn({program, command.arguments, command.environment, fallback.get()}, [&] {
        return (command.privileged ? regain_root() : become_for_good(acting)) &&
               (!kill_on_exit_ || ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) &&
               (!input || redirect(input.get(), STDIN_FILENO)) &&
               redirect(output_.get(), STDOUT_FILENO) && redirect(errors_.get(), STDERR_FILENO);
    });
}

Child::~Child() {
    if (kill_on_exit_ && !has_ended()) kill_group();
    // Anything that lives on must not fill memory with output that nobody will read.
    for (const Descriptor* capture : {&output_, &errors_}) {
        ::fcntl(capture->get(), F_ADD_SEALS, F_SEAL_GROW);
    }
}

bool Child::has_ended() {
    int status = 0;
    if (!status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    return status_.has_value();
}

// Does not wait: a process that is stuck in a driver may never die.
void Child::kill_group() {
    ::kill(-pid_, SIGKILL);
}

Outcome Child::finish(Seconds timeout) {
    Outcome outcome;
    if (!wait_until([this] { return has_ended(); }, timeout, Seconds{0.002})) {
        kill_group();
        outcome.ending = "did not finish in time";
    } else if (WIFEXITED(*status_)) {
        outcome.succeeded = WEXITSTATUS(*status_) == 0;
        outcome.ending = fmt::format("exited with {}", WEXITSTATUS(*status_));
    } else {
        outcome.ending = fmt::format("was killed by signal {}", WTERMSIG(*status_));
    }
    outcome.output = captured(output_);
    outcome.errors = captured(errors_);
    return outcome;
}

Outcome run(const Command& command, Seconds timeout) {
    return Child{command}.finish(timeout);
}

void launch_detached(const LaunchSpec& launch, const Path& folder, const Credentials& user) {
    const int middle = spawn({launch.program, launch.arguments, launch.environment}, [&] {
        if (!become_for_good(user) || ::chdir(folder.c_str()) != 0) return false;
        // A second fork hands the program to init, and keeps it from ever gaining a terminal.
        const int pid = ::fork();
        if (pid > 0) ::_exit(0);
        ::umask(launch.umask);
        apply_scheduling(launch);
        return pid == 0 && redirect(open_log(launch.output), STDOUT_FILENO) &&
               redirect(open_log(launch.errors), STDERR_FILENO);
    });
    ::waitpid(middle, nullptr, 0);
}

std::vector<std::string> own_environment() {
    std::vector<std::string> variables;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        variables.emplace_back(*variable);
    }
    return variables;
}

std::optional<Path> find_system_program(std::string_view name) {
    for (const Path folder : {"/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"}) {
        if (Path program = folder / name; ::access(program.c_str(), X_OK) == 0) return program;
    }
    return std::nullopt;
}

}  // namespace retime::os
