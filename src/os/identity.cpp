#include "retime/os/identity.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "retime/model/error.hpp"
#include "retime/os/descriptor.hpp"

namespace retime::os {
namespace {

bool act_as(const Credentials& user) {
    return ::seteuid(0) == 0 && ::setgroups(user.groups.size(), user.groups.data()) == 0 &&
           ::setegid(user.group) == 0 && ::seteuid(user.user) == 0;
}

bool is_acting_as(const Credentials& user) {
    const Credentials acting = acting_credentials();
    return acting.user == user.user && acting.group == user.group && acting.groups == user.groups;
}

}  // namespace

Credentials credentials_of_owner(const FileStatus& folder) {
    const passwd* const account = ::getpwuid(folder.owner);
    if (account == nullptr) {
        constexpr gid_t nobody = 65534;
        return {folder.owner, folder.group == 0 ? nobody : folder.group, {}};
    }
    Credentials owner{folder.owner, account->pw_gid, {}};
    int count = 0;
    while (::getgrouplist(account->pw_name, owner.group, owner.groups.data(), &count) < 0) {
        owner.groups.resize(static_cast<std::size_t>(count));
    }
    owner.groups.resize(static_cast<std::size_t>(count));
    return owner;
}

bool acts_as_owner_of(const Path& path) {
    return status_of_existing(path).owner == acting_credentials().user;
}

void act_as_owner_of(const Path& folder) {
    if (::geteuid() != 0) return;
    const FileStatus status = status_of_existing(folder);
    if (status.owner == 0) {
        if (!status.others_may_write()) return;
        throw Error(Failure::permission,
                    fmt::format("{} belongs to root, but others may write to it", folder.native()),
                    "give the folder to the user who runs the client");
    }
    if (!act_as(credentials_of_owner(status))) throw_errno("become the owner of", folder.native());
}

Credentials acting_credentials() {
    Credentials acting{::geteuid(), ::getegid(), {}};
    acting.groups.resize(static_cast<std::size_t>(std::max(0, ::getgroups(0, nullptr))));
    if (::getgroups(static_cast<int>(acting.groups.size()), acting.groups.data()) < 0) {
        acting.groups.clear();
    }
    return acting;
}

bool started_as_root() {
    return ::getuid() == 0;
}

bool has_set_root_aside() {
    return started_as_root() && ::geteuid() != 0;
}

std::optional<std::string> home_of(uid_t user) {
    const passwd* const account = ::getpwuid(user);
    return account ? std::optional<std::string>{account->pw_dir} : std::nullopt;
}

std::string host_name() {
    utsname names{};
    ::uname(&names);
    return names.nodename;
}

std::string user_name(uid_t user) {
    const passwd* const account = ::getpwuid(user);
    return account ? account->pw_name : std::to_string(user);
}

std::string group_name(gid_t id) {
    const group* const entry = ::getgrgid(id);
    return entry ? entry->gr_name : std::to_string(id);
}

AsRoot::AsRoot() : acting_user_(::geteuid()) {
    if (has_set_root_aside() && ::seteuid(0) != 0) throw_errno("become", "root again");
}

AsRoot::~AsRoot() {
    const int pending = errno;
    // Going on as root in an untrusted folder would be worse than dying with the journal open.
    if (::geteuid() != acting_user_ && ::seteuid(acting_user_) != 0) std::abort();
    errno = pending;
}

// Half of one identity and half of another is nothing to go on with, so a failure is fatal.
ActingAs::ActingAs(const Credentials& user) : before_(acting_credentials()) {
    if (started_as_root() && !is_acting_as(user) && !act_as(user)) std::abort();
}

ActingAs::~ActingAs() {
    const int pending = errno;
    if (started_as_root() && !is_acting_as(before_) && !act_as(before_)) std::abort();
    errno = pending;
}

}  // namespace retime::os
