// Where a client for each kind of card is the cure, and where several clients are the trouble.
#pragma once

#include "retime/boinc/host_identity.hpp"
#include "retime/model/finding.hpp"
#include "retime/model/host.hpp"
#include "retime/os/file.hpp"

namespace retime::doctor {

// Adds `split` to the remedies of the findings that come of unlike cards sharing a client.
void offer_split(const Host& host, std::initializer_list<Findings*> lists);

// A finding for each two of these clients that a server takes for one computer.
Findings check_host_records(const std::map<os::Path, boinc::HostIdentity>& clients);

}  // namespace retime::doctor
