// Root's note that it has stopped a service. Its name and its text are stored forms.
#include <fmt/core.h>

#include "service.hpp"

namespace retime::client {
namespace {

constexpr std::string_view stop_marker_dir = "/var/lib/boinc-retime";

bool needs_marker(const Service& service) {
    return os::has_set_root_aside() && service.spec.kind != ServiceKind::none &&
           service.spec.kind != ServiceKind::user_unit;
}

os::Path marker_path(const Service& service) {
    // Not the device number, which can change at a reboot.
    return fmt::format("{}/stopped-{}-{}", stop_marker_dir, os::acting_credentials().user,
                       os::status_of_existing(service.data_dir).inode);
}

std::string marker_text(const Service& service) {
    return fmt::format("{} {} {}\n", static_cast<int>(service.spec.kind), service.spec.unit,
                       service.data_dir.native());
}

}  // namespace

void Service::write_stop_marker() const {
    if (!needs_marker(*this)) return;
    const os::Path path = marker_path(*this);
    const os::AsRoot root;
    os::make_folder(stop_marker_dir);
    os::Replacement{path, marker_text(*this), {0, 0, 0600}}.commit();
}

void Service::require_stop_marker() const {
    if (!needs_marker(*this)) return;
    const os::Path path = marker_path(*this);
    const os::AsRoot root;
    const auto marker = os::read_file(path, os::mebibyte);
    if (marker && marker->text == marker_text(*this)) return;
    throw Error(Failure::permission,
                "the data folder's journal asks root to start a client that root did not stop",
                "start BOINC yourself, then run this again");
}

void Service::remove_stop_marker() const {
    if (!needs_marker(*this)) return;
    const os::Path path = marker_path(*this);
    const os::AsRoot root;
    if (os::name_exists(path)) os::remove_file(path);
}

}  // namespace retime::client
