// The systemd unit that keeps `boinc-retime watch` running.
#pragma once

#include <memory>
#include <string_view>

namespace retime::client {

inline constexpr std::string_view watcher_unit = "boinc-retime-watch.service";

class WatcherService {
public:
    enum class State {
        no_systemd,
        not_installed,
        masked,
        off,
        on_until_reboot,
        on,
    };

    virtual ~WatcherService() = default;

    virtual State state() = 0;

    // Whether this user may call turn_on.
    virtual bool is_ours_to_change() const = 0;

    // Now, and at every boot. A watcher that is running is not disturbed.
    virtual void turn_on() = 0;
};

std::unique_ptr<WatcherService> real_watcher_service();

}  // namespace retime::client
