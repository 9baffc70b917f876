// Preloaded into the product, this disturbs one of its requests to the client. strace cannot: it
// chooses a call by number, and polling shifts the numbers.
//
//   RIG_FAULT_AT      words that requests hold in turn; the request with the last one is disturbed
//   RIG_FAULT_SENT    if 1, the client gets that request all the same
//   RIG_FAULT_SIGNAL  the number of the signal to raise; with 0, sending fails
//   RIG_FAULT_LOG     the file that the request is written to

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string_view>

namespace {

const char* setting(const char* name) {
    const char* const value = std::getenv(name);
    if (value == nullptr) std::abort();
    return value;
}

// All is read at once, as the product may later act as a user who cannot open the log.
std::string_view words_to_come = setting("RIG_FAULT_AT");
const bool is_sent = std::atoi(setting("RIG_FAULT_SENT")) == 1;
const int signal_number = std::atoi(setting("RIG_FAULT_SIGNAL"));
const int log_file =
    open(setting("RIG_FAULT_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

bool is_the_one(std::string_view request) {
    const std::string_view word = words_to_come.substr(0, words_to_come.find(' '));
    if (word.empty() || request.find(word) == std::string_view::npos) return false;
    words_to_come.remove_prefix(word.size());
    if (words_to_come.empty()) return true;
    words_to_come.remove_prefix(1);
    return false;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" ssize_t send(int socket, const void* bytes, size_t size, int flags) {
    const auto pass_on = [&] { return sendto(socket, bytes, size, flags, nullptr, 0); };
    if (!is_the_one({static_cast<const char*>(bytes), size})) return pass_on();

    if (write(log_file, bytes, size) < 0) std::abort();
    const ssize_t sent = is_sent ? pass_on() : 0;
    if (signal_number == 0) {
        errno = EIO;
        return -1;
    }
    std::raise(signal_number);
    return is_sent ? sent : pass_on();
}
