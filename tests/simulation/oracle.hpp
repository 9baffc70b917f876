// Judges aborts with hindsight, from the fake client's true values and with none of the product's
// code: what is the least that a restart would have cost while each task was still alive?
#pragma once

#include "fake/boinc.hpp"

namespace retime::simulation {

class Oracle {
public:
    // It looks at the client from now on, and must last for as long as the clock is advanced.
    Oracle(fake::FakeClock& clock, const fake::FakeBoinc& boinc) : clock_(clock), boinc_(boinc) {
        look();
    }
    Oracle(const Oracle&) = delete;

    struct NeedlessAbort {
        std::string task;
        Seconds lost{};
        Seconds cost_of_rescue{};
    };

    // Those that a restart would have prevented for less work than they lost.
    std::vector<NeedlessAbort> needless_aborts() const {
        std::vector<NeedlessAbort> aborts;
        for (const auto& [task, cost] : cheapest_rescue_) {
            const auto& end = boinc_.records().at(task).end;
            if (end && end->exit_status == fake::exit_time_limit_exceeded && cost < end->elapsed) {
                aborts.push_back({task.name, end->elapsed, cost});
            }
        }
        return aborts;
    }

    // A user's limit on what any one task may lose. A restart that breaks it is no rescue.
    Seconds max_loss = Seconds::max();

private:
    static constexpr Seconds interval{10};

    // Until a task has run this long, nobody could know that it is too slow.
    static constexpr Seconds time_to_show_its_pace{120};

    void look() {
        clock_.after(interval, [this] { look(); });
        const auto tasks = boinc_.active_tasks();
        Seconds cost{};
        for (const client::ActiveTask& task : tasks) {
            const Seconds loss = loss_at_a_stop(task);
            if (loss > max_loss) return;
            cost += loss;
        }
        for (const client::ActiveTask& task : tasks) {
            if (task.elapsed < time_to_show_its_pace) continue;
            Seconds& cheapest = cheapest_rescue_.try_emplace(task.id, cost).first->second;
            cheapest = std::min(cheapest, cost);
        }
    }

    Seconds loss_at_a_stop(const client::ActiveTask& task) const {
        const OnStop on_stop = boinc_.records().at(task.id).job.checkpoints.on_stop;
        if (!task.in_memory || on_stop == OnStop::loses_nothing) return {};
        return on_stop == OnStop::loses_all ? task.elapsed : task.elapsed - task.saved;
    }

    fake::FakeClock& clock_;
    const fake::FakeBoinc& boinc_;
    std::map<TaskId, Seconds> cheapest_rescue_;
};

}  // namespace retime::simulation
