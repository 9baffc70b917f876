// BOINC's wrappers report checkpoints that need not be real, so what a quit does to their work has
// to be told from their slots.
#pragma once

#include "retime/model/host.hpp"
#include "retime/os/file.hpp"

namespace retime::boinc {

enum class OnQuit {
    // Any ordinary app. Also `wrapper`, which reports a checkpoint only when its program has made
    // one or a step has ended, and vboxwrapper while it takes snapshots.
    returns_to_checkpoint,

    // vboxwrapper without snapshots powers its machine off, and docker_wrapper before December 2025
    // stops its container. Both report checkpoints all the while.
    starts_afresh,

    // vboxwrapper under <enable_vm_savestate_usage/>. That takes time, and a signal cuts it short.
    saves_its_machine,

    // docker_wrapper. Nothing is lost for as long as the container lives.
    pauses_its_container,
};

// For the app in this slot. It never throws: a job file that cannot be read counts as the worst.
OnQuit on_quit(const os::Path& data_dir, int slot, const AppVersion& version = {});

}  // namespace retime::boinc
