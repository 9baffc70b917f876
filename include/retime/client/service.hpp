// Stops and starts a client through whatever started it.
#pragma once

#include "retime/client/rpc.hpp"
#include "retime/os/child.hpp"

namespace retime::client {

inline constexpr const char* init_script = "/etc/init.d/boinc-client";

// Throws, saying what to do instead, if we could not bring this client back.
ServiceSpec identify_service(const os::Process& client, const os::Path& folder,
                             const ServiceCommands& commands);

class Service {
public:
    Service(ServiceSpec service, os::Path folder, ServiceCommands commands);

    // Notes, where only root can write, that root is about to stop this client. Root starts
    // nothing on the word of a journal alone, since the folder's owner could have forged it.
    void write_stop_marker() const;
    void remove_stop_marker() const;

    // Returns once the process has gone, which can be a minute after it closes its port.
    void stop(const os::Process& client, Rpc& rpc);

    // Returns once a client is there, though it may not answer yet.
    void start();

private:
    bool needs_stop_marker() const;
    os::Path stop_marker_path() const;
    std::string stop_marker_text() const;
    void require_stop_marker() const;
    os::Command command_to(std::string_view verb) const;

    ServiceSpec spec_;
    os::Path folder_;
    ServiceCommands commands_;
    std::optional<os::Credentials> user_;  // seen in /proc; a journal is not trusted with this
};

// Throws if it outstays the time that the client gives its apps.
void wait_for_exit(const os::Process& client);

}  // namespace retime::client
