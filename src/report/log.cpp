#include "retime/report/log.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "retime/model/text.hpp"
#include "retime/report/report.hpp"

namespace retime::report {

Log::Log(bool shows_steps, bool shows_lines)
    : shows_steps_(shows_steps), shows_lines_(shows_lines) {}

Log::~Log() {
    show_step("");
}

void Log::emit(const Event& event) {
    if (event.kind == EventKind::step) return show_step(event.message);
    show_step("");
    const std::string prefix = event.data_dir.empty() ? "" : printable(event.data_dir) + ": ";
    if (event.error) {
        std::fputs((prefix + error_text(*event.error)).c_str(), stderr);
    } else if (shows_lines_) {
        std::puts((prefix + printable(event.message)).c_str());
        std::fflush(stdout);
    }
}

// The figures in such a step move all the time, so it is repeated only now and then.
void Log::show_wait(const std::string& step) {
    const auto now = std::chrono::steady_clock::now();
    if (!step.starts_with("Waiting") || now < next_wait_) return;
    next_wait_ = now + std::chrono::minutes{1};
    std::fputs((printable(step) + "...\n").c_str(), stderr);
}

void Log::show_step(const std::string& step) {
    if (!shows_steps_ || step == step_) return;
    step_ = step;
    if (::isatty(STDERR_FILENO) == 0) return show_wait(step);
    // A line that wraps cannot be erased.
    winsize window{};
    const std::size_t columns =
        ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
    const std::string line = step.empty() ? "" : printable(step) + "...";
    std::fputs(("\r\033[K" + line.substr(0, columns - 1)).c_str(), stderr);
}

}  // namespace retime::report
