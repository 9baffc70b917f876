#include "retime/report/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "retime/model/text.hpp"

namespace retime::report {

ProgressLine::ProgressLine(bool wanted) : enabled_(wanted && ::isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
    if (!shown_.empty()) std::fputs("\r\033[K", stderr);
}

void ProgressLine::show(const std::string& step) {
    if (!enabled_ || step == shown_) return;
    shown_ = step;
    // A line that wraps cannot be erased.
    winsize window{};
    const std::size_t columns =
        ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
    std::fputs(("\r\033[K" + (printable(step) + "...").substr(0, columns - 1)).c_str(), stderr);
}

}  // namespace retime::report
