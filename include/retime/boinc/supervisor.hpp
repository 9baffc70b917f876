// Stops and starts a client through whatever started it.
#pragma once

#include "retime/boinc/rpc.hpp"
#include "retime/os/child.hpp"

namespace retime::boinc {

inline constexpr const char* init_script = "/etc/init.d/boinc-client";

// The user's own shell commands. They come from the settings, never from the data folder.
struct SupervisorCommands {
    std::string stop;
    std::string start;
    bool are_tied_to_the_folder = false;  // else they might be meant for any client
};

// Throws, saying what to do instead, if we could not bring this client back.
Supervision identify_supervision(const os::Process& client, const os::Path& folder,
                                 const SupervisorCommands& commands);

class Supervisor {
public:
    Supervisor(Supervision supervision, os::Path folder, SupervisorCommands commands);

    // Notes, where only root can write, that root is about to stop this client. Root starts
    // nothing on the word of a journal alone, since the folder's owner could have forged it.
    void vouch() const;
    void forget() const;

    // Returns once the process has gone, which can be a minute after it closes its port.
    void stop(const os::Process& client, Rpc& rpc);

    // Returns once a client is there, though it may not answer yet.
    void start();

private:
    bool needs_voucher() const;
    os::Path voucher_path() const;
    std::string voucher_text() const;
    void require_voucher() const;
    os::Command command_to(std::string_view verb) const;

    Supervision supervision_;
    os::Path folder_;
    SupervisorCommands commands_;
    std::optional<os::Credentials> user_;  // seen in /proc; a journal is not trusted with this
};

// Throws if it outstays the time that the client gives its apps.
void wait_for_exit(const os::Process& client);

}  // namespace retime::boinc
