#include "checkpoints.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"

namespace retime::commands {
namespace {

Seconds saved_by(const Site& site, const Host& host, const client::ActiveTask& active) {
    Seconds saved{};
    with_task(host, active.id, [&](const Project&, const Task& task) {
        if (task.progress) saved = task.progress->saved;
    });
    // The RPC has only CPU time, which is a fraction of what a GPU task would lose.
    const auto checkpoint = boinc::read_checkpoint(site.folder, active.slot, active.id.name);
    return checkpoint ? std::max(saved, checkpoint->saved) : saved;
}

std::string stake_in_waiting(const Plan& plan) {
    if (plan.risks.empty()) return "no task is at risk meanwhile";
    const Risk worst = std::ranges::min(plan.risks, {}, &Risk::headroom);
    return fmt::format(
        "meanwhile {} at risk, and {} could be aborted after {}",
        plan.risks.size() == 1 ? "1 task is" : count_of(plan.risks.size(), "task") + " are",
        worst.task.name, duration_text(worst.limit));
}

}  // namespace

bool runs_on_gpu(const Host& host, const TaskId& id) {
    bool on_gpu = false;
    with_task(host, id, [&](const Project& project, const Task& task) {
        on_gpu = project.resources_of(task).gpus > 0;
    });
    return on_gpu;
}

bool pause_would_empty_cpus(const Site& site, View& view) {
    const Host& host = view.snapshot.host;
    std::vector<client::ActiveTask> busy = view.rpc->active_tasks();
    std::erase_if(busy, [&](const auto& task) { return !task.busy || runs_on_gpu(host, task.id); });
    const auto has_checkpointed = [&](const client::ActiveTask& task) {
        return saved_by(site, host, task) > Seconds{0};
    };
    return !busy.empty() && std::ranges::all_of(busy, has_checkpointed) &&
           !view.rpc->leaves_apps_in_memory();
}

std::vector<Loss> excessive_losses(const Site& site, const View& view, Disruption disruption) {
    const Host& host = view.snapshot.host;
    std::vector<Loss> losses;
    for (const client::ActiveTask& active : view.active) {
        if (!active.in_memory ||
            (disruption == Disruption::pause && !runs_on_gpu(host, active.id))) {
            continue;
        }
        const Seconds saved = saved_by(site, host, active);
        if (saved == Seconds{0} && site.written_off.contains(active.id)) continue;
        if (active.elapsed - saved > site.options.max_loss) {
            losses.push_back({active.id, active.elapsed - saved, saved > Seconds{0}});
        }
    }
    std::ranges::sort(losses, std::greater{}, &Loss::unsaved);
    return losses;
}

void wait_for_checkpoints(Site& site, View& view, Disruption disruption, Seconds patience) {
    if (const auto losses = excessive_losses(site, view, disruption); !losses.empty()) {
        site.announce(fmt::format("waiting for {} to checkpoint; {}", losses.front().task.name,
                                  stake_in_waiting(site.report.plan)));
    }
    const WallTime end = os::now() + patience;
    os::wait_until(
        [&] {
            if (!view.client->is_alive()) return true;
            view.active = view.rpc->active_tasks();
            const auto losses = excessive_losses(site, view, disruption);
            if (losses.empty()) return true;
            site.progress.show(
                fmt::format("Waiting up to {} for {} to checkpoint ({} has {} unsaved)",
                            duration_text(end - os::now()), count_of(losses.size(), "task"),
                            losses.front().task.name, duration_text(losses.front().unsaved)));
            return false;
        },
        patience, Seconds{0.5});
}

void wait_for_cards_to_drain(Site& site, View& view) {
    constexpr Seconds longest_drain = std::chrono::hours{24};
    os::wait_until(
        [&] {
            view.active = view.rpc->active_tasks();
            return std::ranges::all_of(excessive_losses(site, view, Disruption::pause),
                                       &Loss::has_checkpointed);
        },
        longest_drain, Seconds{1});
}

void require_little_loss(const Site& site, const View& view, Disruption disruption) {
    const auto losses = excessive_losses(site, view, disruption);
    if (losses.empty()) return;
    const Loss& worst = losses.front();
    throw Error{
        Failure::deferred,
        fmt::format(
            "a {} now would discard {} of work by {}, which {}{}; {}",
            disruption == Disruption::stop ? "restart" : "pause", duration_text(worst.unsaved),
            worst.task.name,
            worst.has_checkpointed ? "has not checkpointed lately" : "has never checkpointed",
            losses.size() > 1 ? fmt::format(", and too much by {} more", losses.size() - 1) : "",
            stake_in_waiting(site.report.plan)),
        fmt::format("run again later or with a longer --wait, or accept the loss with a --max-loss "
                    "above {:.0f}",
                    worst.unsaved.count())};
}

}  // namespace retime::commands
