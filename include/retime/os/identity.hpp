// Who we act as. A data folder belongs to a user who runs strangers' code, so root works in it as
// that user, and is root again only for the few calls inside an AsRoot.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "retime/os/file.hpp"

namespace retime::os {

struct Credentials {
    uid_t user = 0;
    gid_t group = 0;
    std::vector<gid_t> groups;
};

Credentials credentials_of_owner(const FileStatus& folder);

// Does nothing unless we are root. Refuses a folder of root's that others may write to.
void act_as_owner_of(const Path& folder);
bool acts_as_owner_of(const Path& path);

Credentials acting_credentials();
bool started_as_root();
bool has_set_root_aside();

std::optional<std::string> home_of(uid_t user);

std::string host_name();

// Each gives the number where there is no name.
std::string user_name(uid_t user);
std::string group_name(gid_t id);

// Does nothing unless root was set aside.
class AsRoot {
public:
    AsRoot();
    AsRoot(const AsRoot&) = delete;
    ~AsRoot();

private:
    uid_t acting_user_;
};

// For going from one owner's folder to another's. Does nothing unless we were started as root.
class ActingAs {
public:
    explicit ActingAs(const Credentials& user);
    ActingAs(const ActingAs&) = delete;
    ~ActingAs();

private:
    Credentials before_;
};

}  // namespace retime::os
