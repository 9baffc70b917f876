// Everything that disturbs a client or changes its files. A dry run differs from a real one only
// in its Executor. docs/safety.md has the steps, the journal's states and the recovery table.
#pragma once

#include <functional>
#include <memory>

#include "retime/client/state.hpp"
#include "retime/model/event.hpp"
#include "retime/os/clock.hpp"
#include "retime/plan/decide.hpp"
#include "retime/store/store.hpp"

namespace retime::restart {

// What has been done so far. It stays true whatever fails later.
struct Effects {
    bool edited = false;          // a value or a task's version
    bool config_changed = false;  // cc_config.xml
    bool restarted = false;
    std::vector<Change> changes;  // as they were written
    Findings findings;
};

// Is given the files as the client left them, which the plan that led to the stop has not seen.
using MakeEdits = std::function<boinc::Edits(boinc::DataDirFiles&)>;

class Executor {
public:
    virtual ~Executor() = default;

    // Finishes what an earlier run left open. With `keep_hold`, a watcher's hold stays in force.
    virtual void recover(bool keep_hold) = 0;

    // A real run throws the obstacle; a dry run notes it.
    virtual void refuse(const Error& obstacle) = 0;

    // For a stopped client.
    virtual void edit(const boinc::DataDirFiles& files, const boinc::Edits& edits) = 0;

    // Each of the next four may leave a running client disturbed until `finish`.

    // Puts this hold in force in place of any earlier one.
    virtual void hold(const client::ClientState& state, const plan::Hold& hold) = 0;

    // Returns once the cards are idle. `way_back` is from checks.hpp.
    virtual void pause_gpu(const client::ClientState& state, const Journal& way_back) = 0;

    // Pauses and stops the client, and edits its files. A server's slow reply defers that, unless
    // `decision` has work at stake.
    virtual void stop_and_edit(client::ClientState state, const Journal& way_back,
                               const plan::Decision& decision, const MakeEdits& make_edits) = 0;

    // A running client has read the new text when this returns.
    virtual void write_config(const client::ClientState& state, const std::string& text) = 0;

    // Has a running client read its files again. These rules then last until it does so next.
    virtual void read_config(const client::ClientState& state,
                             const std::vector<ExcludeGpu>& rules) = 0;

    // Puts the client back as it was. Does nothing if it has not been disturbed.
    virtual void finish() = 0;

    // Instead of `finish`: the hold stays in force, in the journal, without the folder's lock.
    virtual void leave_waiting() = 0;

    // What is in force now.
    virtual const Journal* journal() const = 0;

    const Effects& effects() const { return effects_; }

    // Does `work`, then finishes even if that failed. A failure to finish outranks the work's own.
    std::optional<Error> then_finish(const std::function<void()>& work);

protected:
    Effects effects_;
};

// `longest_pause` is how long GPU work may have to stay paused. The pause then ends by itself, even
// if we die.
std::unique_ptr<Executor> real_executor(client::Client& client, store::Store& store,
                                        os::Clock& clock, Events& events, Seconds longest_pause);

std::unique_ptr<Executor> dry_run_executor();

}  // namespace retime::restart
