#include "server.hpp"

namespace retime::simulation {
namespace {

// A result waits for another host's to agree with.
constexpr Seconds validation_delay = std::chrono::days{2};

// BOINC's constants, by their own names.
constexpr int min_host_samples = 10;
constexpr double et_ratio_limit = 250;
constexpr double gpu_cpu_ratio = 10;
constexpr int hav_avg_thresh = 20;
constexpr double hav_avg_weight = 0.01;
constexpr double hav_avg_limit = 10;

}  // namespace

Server::Server(Regime regime, const Host& host, const Resources& resources, TaskSource next_task)
    : regime_(regime),
      resources_(resources),
      peak_{std::ranges::find(host.cards, true, &Card::best)->peak.value * resources.gpus +
            host.cpu_speed.value * resources.cpus},
      blind_guess_(host.cpu_speed * (resources.cpus + gpu_cpu_ratio * resources.gpus)),
      next_task_(std::move(next_task)) {}

Flops Server::flops() const {
    if (regime_ == Regime::learnt && validated_ > min_host_samples) {
        return std::min(Flops{1 / seconds_per_op_}, peak_ * et_ratio_limit);
    }
    return regime_ == Regime::blind ? blind_guess_ : peak_ * efficiency;
}

void Server::inherit_record(Flops speed) {
    validated_ = hav_avg_thresh;
    seconds_per_op_ = 1 / speed.value;
    inherited_share_ = 1;
}

bool Server::has_learnt() const {
    return regime_ == Regime::learnt && validated_ > min_host_samples && inherited_share_ < 0.05;
}

// A plain mean at first, and then one that hardly moves.
void Server::validate(double seconds_per_op) {
    if (validated_ > 0) seconds_per_op = std::min(seconds_per_op, hav_avg_limit * seconds_per_op_);
    ++validated_;
    const double weight = validated_ < hav_avg_thresh ? 1.0 / validated_ : hav_avg_weight;
    seconds_per_op_ += weight * (seconds_per_op - seconds_per_op_);
    inherited_share_ *= 1 - weight;
}

fake::Reply Server::answer(const fake::Request& request) {
    for (const fake::Result& result : request.results) {
        if (result.end.exit_status == 0 && reported_.insert(result.name).second) {
            pending_.push_back({request.now + validation_delay,
                                result.end.elapsed.count() / result.estimate.value});
        }
    }
    for (; !pending_.empty() && pending_.front().validated <= request.now; pending_.pop_front()) {
        validate(pending_.front().seconds_per_op);
    }

    fake::Reply reply{.delay = Seconds{8}};
    const auto asked = request.work.find(resources_.vendor);
    if (asked == request.work.end()) return reply;
    const double share = resources_.vendor ? resources_.gpus : resources_.cpus;
    for (Seconds wanted = asked->second; wanted > Seconds{0};) {
        const fake::NewTask& task = reply.tasks.emplace_back(next_task_());
        wanted -= task.estimate / flops() * request.project.dcf.value * share;
    }
    reply.flops[0] = flops();  // only ever beside a task
    return reply;
}

}  // namespace retime::simulation
