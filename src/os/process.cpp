#include "retime/os/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <set>

#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"

namespace retime::os {
namespace {

// The owner may see what root in a container may not, and the other way round.
template <class Look>
bool with_either_identity(const Look& look) {
    if (look()) return true;
    if (!has_set_root_aside()) return false;
    const AsRoot root;
    return look();
}

// Absent means gone or forbidden. Any other failure must not pass for "no such process".
void require_ordinary_failure(const Path& path) {
    if (errno != ENOENT && errno != ESRCH && errno != EACCES && errno != EPERM) {
        throw_errno("read", path.native());
    }
}

std::string read_entry(const Path& path) {
    std::string text;
    with_either_identity([&] {
        const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
        std::array<char, 4096> block;
        ssize_t count = file ? 1 : -1;
        for (text.clear();
             count > 0 && (count = ::read(file.get(), block.data(), block.size())) > 0;) {
            text.append(block.data(), static_cast<std::size_t>(count));
        }
        if (count < 0) require_ordinary_failure(path);
        return count == 0;
    });
    return text;
}

std::optional<Path> read_link(const Path& path) {
    Path target;
    std::error_code error;
    const bool read = with_either_identity([&] {
        target = std::filesystem::read_symlink(path, error);
        return !error;
    });
    return read ? std::optional{target} : std::nullopt;
}

std::optional<struct stat> facts_of(const Path& path) {
    struct stat facts {};
    if (with_either_identity([&] { return ::stat(path.c_str(), &facts) == 0; })) return facts;
    require_ordinary_failure(path);
    return std::nullopt;
}

bool is_same_file(const Path& a, const Path& b) {
    const auto first = facts_of(a);
    const auto second = facts_of(b);
    return first && second && first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

std::vector<Path> visible_entries_of(const Path& folder) {
    const AsRoot root;
    try {
        return entries_of(folder);
    } catch (const Error& error) {
        if (error.failure() != Failure::permission) throw;
        return {};
    }
}

std::vector<std::string> nul_separated(std::string_view text) {
    std::vector<std::string> parts;
    while (!text.empty()) parts.emplace_back(take_until(text, '\0'));
    return parts;
}

std::vector<std::string_view> words_of(std::string_view text) {
    std::vector<std::string_view> words;
    while (!(text = trimmed(text)).empty()) {
        words.push_back(text.substr(0, text.find_first_of(" \t\n")));
        text.remove_prefix(words.back().size());
    }
    return words;
}

const std::string& boot_id() {
    static const std::string id{trimmed(read_entry("/proc/sys/kernel/random/boot_id"))};
    return id;
}

}  // namespace

std::optional<Process> Process::find(int pid) {
    Process process;
    process.id_.pid = pid;
    const std::string line = read_entry(process.entry("stat"));
    // "pid (name) state parent ...", where the name may itself hold brackets.
    const std::size_t open = line.find('(');
    const std::size_t close = line.rfind(')');
    if (close == std::string::npos) return std::nullopt;
    const auto fields = words_of(std::string_view{line}.substr(close + 1));
    constexpr std::size_t start_time = 19;
    if (fields.size() <= start_time || fields[0] == "Z" || fields[0] == "X") return std::nullopt;
    process.name_ = line.substr(open + 1, close - open - 1);
    process.is_stopped_ = fields[0] == "T" || fields[0] == "t";
    process.parent_ = parse_number<int>(fields[1]).value_or(0);
    process.start_ticks_ = parse_number<long long>(fields[start_time]).value_or(0);
    process.id_.start_id = fmt::format("{}+{}", boot_id(), process.start_ticks_);
    return process;
}

std::vector<Process> Process::all() {
    std::vector<Process> processes;
    for (const Path& entry : entries_of("/proc")) {
        const auto pid = parse_number<int>(entry.filename().native());
        if (auto process = pid ? find(*pid) : std::nullopt) {
            processes.push_back(std::move(*process));
        }
    }
    return processes;
}

Process Process::self() {
    const auto process = find(::getpid());
    if (!process) throw_errno("read", "/proc");
    return *process;
}

Path Process::entry(std::string_view name) const {
    return fmt::format("/proc/{}/{}", id_.pid, name);
}

std::string Process::status_field(std::string_view key) const {
    const std::string status = read_entry(entry("status"));
    for (std::string_view rest = status; !rest.empty();) {
        auto line = take_until(rest, '\n');
        if (take_until(line, ':') == key) return std::string{trimmed(line)};
    }
    return {};
}

WallTime Process::started() const {
    timespec uptime{};
    ::clock_gettime(CLOCK_BOOTTIME, &uptime);
    const Seconds since_boot =
        std::chrono::seconds{uptime.tv_sec} + std::chrono::nanoseconds{uptime.tv_nsec};
    return now() - since_boot +
           Seconds{static_cast<double>(start_ticks_) / static_cast<double>(::sysconf(_SC_CLK_TCK))};
}

bool Process::is_alive() const {
    const auto current = find(id_.pid);
    return current && current->id_ == id_;
}

std::optional<Path> Process::program() const {
    auto program = read_link(entry("exe"));
    // After an upgrade; the path then holds the new version.
    constexpr std::string_view replaced = " (deleted)";
    if (program && program->native().ends_with(replaced)) {
        return program->native().substr(0, program->native().size() - replaced.size());
    }
    return program;
}

bool Process::program_contains(std::string_view text) const {
    return contains(read_entry(entry("exe")), text);
}

std::optional<Path> Process::folder() const {
    return read_link(entry("cwd"));
}

bool Process::works_in(const FileStatus& folder) const {
    const auto facts = facts_of(entry("cwd"));
    return facts && facts->st_dev == folder.device && facts->st_ino == folder.inode;
}

std::vector<std::string> Process::arguments() const {
    return nul_separated(read_entry(entry("cmdline")));
}

std::vector<std::string> Process::environment() const {
    return nul_separated(read_entry(entry("environ")));
}

std::optional<Credentials> Process::credentials() const {
    const auto numbers = [this](std::string_view key) {
        std::vector<unsigned> ids;
        const std::string field = status_field(key);
        for (const auto word : words_of(field)) ids.push_back(parse_number<unsigned>(word).value());
        return ids;
    };
    const auto users = numbers("Uid");
    const auto groups = numbers("Gid");
    if (users.empty() || groups.empty()) return std::nullopt;
    return Credentials{users.front(), groups.front(), numbers("Groups")};
}

std::optional<LaunchSpec> Process::launch() const {
    const auto log_of = [this](std::string_view stream) {
        const auto facts = facts_of(entry(stream));
        return facts && S_ISREG(facts->st_mode) ? read_link(entry(stream)).value_or("").native()
                                                : "";
    };
    const auto path = program();
    if (!path) return std::nullopt;
    constexpr int ioprio_who_process = 1;
    LaunchSpec launch{*path, arguments(), environment(), log_of("fd/1"), log_of("fd/2")};
    launch.nice = ::getpriority(PRIO_PROCESS, static_cast<id_t>(id_.pid));
    launch.io_priority = static_cast<int>(::syscall(SYS_ioprio_get, ioprio_who_process, id_.pid));
    launch.umask = parse_number<unsigned>(status_field("Umask"), 8).value_or(launch.umask);
    if (cpu_set_t cpus; ::sched_getaffinity(id_.pid, sizeof cpus, &cpus) == 0) {
        for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
            if (CPU_ISSET(cpu, &cpus)) launch.cpus.push_back(cpu);
        }
    }
    return launch.arguments.empty() ? std::nullopt : std::optional{launch};
}

std::string Process::control_group() const {
    std::string unified;
    const std::string table = read_entry(entry("cgroup"));
    for (std::string_view rest = table; !rest.empty();) {
        auto line = take_until(rest, '\n');
        take_until(line, ':');
        const auto controllers = take_until(line, ':');
        if (controllers == "name=systemd") return std::string{line};
        if (controllers.empty()) unified = line;
    }
    return unified;
}

bool Process::is_first_in_its_namespace() const {
    return id_.pid == 1 || status_field("NSpid").ends_with("\t1");
}

bool Process::shares_our_namespace(std::string_view kind) const {
    return shares_namespace(kind, self());
}

bool Process::shares_namespace(std::string_view kind, const Process& other) const {
    const auto name = fmt::format("ns/{}", kind);
    const auto theirs = read_link(entry(name));
    return !theirs || theirs == read_link(other.entry(name));
}

bool Process::shares_our_root() const {
    return is_same_file(entry("root"), "/");
}

Descriptor Process::open_namespace(std::string_view kind) const {
    const Path path = entry(fmt::format("ns/{}", kind));
    Descriptor handle{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!handle) throw_errno("open", path.native());
    return handle;
}

bool Process::is_more_confined_than(const Process& other) const {
    const auto number = [](const Process& process, std::string_view key, int base) {
        return parse_number<std::uint64_t>(process.status_field(key), base).value_or(0);
    };
    for (const std::string_view key : {"NoNewPrivs", "Seccomp", "Seccomp_filters"}) {
        if (number(*this, key, 10) > number(other, key, 10)) return true;
    }
    return (number(other, "CapBnd", 16) & ~number(*this, "CapBnd", 16)) != 0;
}

std::vector<int> Process::listening_ports() const {
    std::set<std::string> sockets;
    for (const Path& descriptor : visible_entries_of(entry("fd"))) {
        if (const auto target = read_link(descriptor)) sockets.insert(*target);
    }
    enum Column { local_address = 1, state = 3, inode = 9 };
    constexpr std::string_view listening = "0A";
    std::vector<int> ports;
    const std::string table = read_entry(entry("net/tcp"));
    for (std::string_view rest = table; !rest.empty();) {
        const auto row = words_of(take_until(rest, '\n'));
        if (row.size() <= inode || row[state] != listening) continue;
        if (!sockets.contains(fmt::format("socket:[{}]", row[inode]))) continue;
        auto port = row[local_address];
        take_until(port, ':');
        ports.push_back(parse_number<int>(port, 16).value_or(0));
    }
    return ports;
}

bool is_from_this_boot(const ProcessId& id) {
    return id.start_id.starts_with(boot_id());
}

}  // namespace retime::os
