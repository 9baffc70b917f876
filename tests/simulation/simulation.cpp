#include "simulation.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <random>

#include "fake/client.hpp"
#include "fake/prober.hpp"
#include "oracle.hpp"
#include "retime/commands/commands.hpp"
#include "retime/watch/watch.hpp"

namespace retime::simulation {
namespace {

using namespace std::chrono_literals;

constexpr Seconds day = 24h;
constexpr Flops fastest_peak{1000 * giga};
constexpr Flops cpu_speed{4 * giga};
constexpr double cpus = 2;
constexpr Seconds cpu_task_time = 3h;
constexpr double bound_in_estimates = 10;
constexpr Seconds contended_time = 8h;

// Prime to 24, so that the samples fall on every hour of the day.
constexpr Seconds sample_interval = 5h;

const std::string gpu_project = "http://gpu.example/";
const std::string cpu_project = "http://cpu.example/";

CardId card_id(std::size_t number) {
    return {Vendor::nvidia, static_cast<int>(number)};
}

Resources gpu_resources(const HostModel& model) {
    return {Vendor::nvidia, 1.0 / model.tasks_per_card, 0.1, {fastest_peak, {1, 1}}};
}

const Resources cpu_resources{std::nullopt, 0, 1, {cpu_speed, {1, 1}}};

Host host_of(const Scenario& scenario) {
    Host host{.client_version = {7, 20, 5}, .cpu_speed = cpu_speed};
    for (std::size_t number = 0; const CardModel& card : scenario.host.cards) {
        host.cards.push_back({.id = card_id(number),
                              .name = fmt::format("Model {}", card.slowdown),
                              .peak = fastest_peak * (1 / card.probed_slowdown),
                              .best = number == scenario.host.best_card,
                              .pci = fmt::format("0000:{:02}:00", number + 1),
                              .capability = 61});
        ++number;
    }
    const std::string platform = "x86_64-pc-linux-gnu";
    host.projects = {
        {.url = gpu_project,
         .name = "GPU",
         .uses_dcf = scenario.regime == Regime::old,
         .versions = {{"search", 100, "cuda", platform, gpu_resources(scenario.host), {"search"}}}},
        {.url = cpu_project,
         .name = "CPU",
         .uses_dcf = false,
         .versions = {{"sieve", 100, "", platform, cpu_resources, {"sieve"}}}}};
    return host;
}

std::map<CardId, Flops> peaks_of(const Host& host) {
    std::map<CardId, Flops> peaks;
    for (const Card& card : host.cards) peaks[card.id] = card.peak;
    return peaks;
}

// Tasks like `ordinary`, whose work varies by 15%. Each policy gets the same ones.
Server::TaskSource tasks_like(const fake::NewTask& ordinary, double hard_share, unsigned seed) {
    return [=, random = std::mt19937{seed}, count = 0]() mutable {
        // The standard's distributions differ from one library to the next.
        const auto uniform = [&] { return std::generate_canonical<double, 32>(random); };
        const double radius = std::sqrt(-2 * std::log(1 - uniform()));
        const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
        fake::NewTask task = ordinary;
        task.name += std::to_string(count++);
        task.bound = Ops{task.estimate.value * bound_in_estimates};
        task.job.work *= std::exp(0.15 * normal);
        if (uniform() < hard_share) task.job.work *= 2 + 4 * uniform();
        return task;
    };
}

// Of one task, where the slowdown is 1.
Flops app_speed(const HostModel& model) {
    return fastest_peak * (efficiency / model.tasks_per_card);
}

fake::NewTask gpu_task(const Scenario& scenario) {
    const HostModel& model = scenario.host;
    fake::NewTask task{.name = "gpu",
                       .estimate = model.task_time * app_speed(model),
                       .job = {.work = model.task_time, .checkpoints = scenario.checkpoints.habit}};
    for (std::size_t number = 0; number < model.cards.size(); ++number) {
        task.job.slowdown[card_id(number)] = model.cards[number].slowdown;
    }
    return task;
}

fake::NewTask cpu_task(const Scenario& scenario) {
    return {.name = "cpu",
            .estimate = cpu_task_time * cpu_speed,
            .job = {.work = cpu_task_time, .checkpoints = scenario.checkpoints.habit}};
}

class Simulation : Events {
public:
    Simulation(const Scenario& scenario, const Conditions& conditions)
        : model_(scenario.host),
          conditions_(conditions),
          boinc_(clock_, host_of(scenario), {.cpus = cpus, .min_buffer = 18h, .extra_buffer = 6h}),
          prober_(clock_, boinc_, peaks_of(boinc_.host())),
          gpu_server_(scenario.regime, boinc_.host(), gpu_resources(model_),
                      tasks_like(gpu_task(scenario), model_.hard_share, conditions.seed)),
          // Its guess is right, so CPU tasks matter only for what a restart costs them.
          cpu_server_(Regime::blind, boinc_.host(), cpu_resources,
                      tasks_like(cpu_task(scenario), 0, conditions.seed + 1)) {
        options_.speeds.given = peaks_of(boinc_.host());  // as if `setup` had measured them
        boinc_.settings.servers[gpu_project] = &gpu_server_;
        if (model_.runs_cpu_tasks) boinc_.settings.servers[cpu_project] = &cpu_server_;
        if (const auto slowdown = model_.recorded_slowdown) {
            gpu_server_.inherit_record(app_speed(model_) * (1 / *slowdown));
        }
        for (int days = 0; days < conditions.days; ++days) {
            clock_.after((days + 1) * day - contended_time,
                         [this] { boinc_.set_contention(model_.contention); });
            clock_.after((days + 1) * day, [this] { boinc_.set_contention(1); });
        }
    }

    Figures run(Policy policy) {
        const Seconds duration = conditions_.days * day;
        for (Seconds time = day + 1h; time < duration; time += sample_interval) {
            clock_.after(time, [this, policy] { sample_estimates(policy); });
        }
        clock_.interrupt_after(duration);
        boinc_.start();
        clock_.advance(1min);

        Figures figures;
        if (policy == Policy::split) wait_for_server_to_learn();
        if (policy >= Policy::watch) figures.needless_aborts = run_watcher();
        while (!clock_.is_interrupted()) {
            if (policy == Policy::script) run_script();
            clock_.sleep(day);
        }

        const fake::Tally tally = boinc_.tally();
        figures.finished = tally.finished;
        figures.aborts = tally.aborted;
        figures.other_losses = tally.failed + tally.dropped + tally.never_arrived;
        figures.restarts = tally.starts - 1;
        figures.capacity = tally.busy + tally.idle + cpus * duration;
        figures.wasted = tally.discarded + tally.discarded_on_cpus + tally.spent_on_aborted;
        figures.idle = tally.idle;
        if (!clients_errors_.empty()) figures.clients_error = quantile(clients_errors_, 0.5);
        figures.learnt_after = learnt_after_;
        if (learnt_after_) figures.restarts_once_learnt = tally.starts - starts_when_learnt_;
        if (policy == Policy::watch) figures.our_error = quantile(our_errors_, 0.5);
        return figures;
    }

private:
    void emit(const Event& event) override {
        if (event.kind != EventKind::step) tell(event.message);
    }

    void tell(const std::string& message) {
        if (!conditions_.tells_events) return;
        fmt::print(stderr, "{:9.0f} s: {}\n", clock_.monotonic().count(), message);
    }

    // Returns the number of needless aborts.
    int run_watcher() {
        Oracle oracle{clock_, boinc_};
        fake::FakeClient client{boinc_};
        const auto report = watch::watch({client, prober_, clock_, *this}, options_);
        if (report.error) throw Error{*report.error};
        const auto aborts = oracle.needless_aborts();
        for (const auto& [task, lost, cost] : aborts) {
            tell(fmt::format("{} lost {:.0f} s, and {:.0f} s would have saved it", task,
                             lost.count(), cost.count()));
        }
        return static_cast<int>(aborts.size());
    }

    void run_script() {
        boinc_.quit();
        while (boinc_.has_process()) clock_.advance(0.1s);
        fake::FakeClient client{boinc_};
        const boinc::DataDirFiles files = client.read_files(false);
        boinc::Edits edits;
        edits.changes.push_back({{Field::dcf, gpu_project, gpu_project}, 0, 1});
        for (const Workunit& workunit : files.host.projects.front().workunits) {
            edits.changes.push_back(
                {{Field::bound, gpu_project, workunit.name}, 0, 25 * workunit.estimate.value});
        }
        client.write_edits(files, edits, {[](const auto&) {}, [] {}});
        boinc_.start();
    }

    // The client hears of it with its next tasks.
    void wait_for_server_to_learn() {
        const Flops flops = boinc_.host().projects.front().versions.front().resources.flops.value;
        if (!gpu_server_.has_learnt() || flops != gpu_server_.flops()) {
            return clock_.after(1min, [this] { wait_for_server_to_learn(); });
        }
        learnt_after_ = clock_.monotonic();
        starts_when_learnt_ = boinc_.tally().starts;
    }

    void sample_estimates(Policy policy) {
        if (!boinc_.answers() || (policy == Policy::split && !learnt_after_)) return;
        const Project& project = boinc_.host().projects.front();
        Seconds work{};
        Seconds estimated{};
        for (const Task& task : project.tasks) {
            if (task.finished) continue;
            const fake::TaskRecord& record = boinc_.records().at({project.url, task.name});
            work += record.job.work * (1 - record.done);
            estimated += project.workunits[task.workunit].estimate /
                         project.resources_of(task).flops.value * (1 - record.done);
        }
        if (work == Seconds{0}) return;
        const Seconds truth = work / mean_speed();
        const auto places = static_cast<double>(model_.cards.size()) * model_.tasks_per_card;
        const Seconds clients = estimated * project.dcf.value / places;
        clients_errors_.push_back(std::abs(clients / truth - 1));
        if (policy != Policy::watch) return;

        fake::FakeClient client{boinc_};
        const auto report = commands::status({client, prober_, clock_, *this}, options_);
        if (report.error) throw Error{*report.error};
        Seconds ours{};
        for (const AppHeadroom& app : report.plan.apps) {
            if (app.project == gpu_project) ours += app.work_left;
        }
        our_errors_.push_back(std::abs(ours / truth - 1));
        tell(fmt::format("work left: {:.1f} h; the client says {:.1f} h, and we say {:.1f} h",
                         truth / 1h, clients / 1h, ours / 1h));
    }

    // In seconds of work a second, over a whole day.
    double mean_speed() const {
        double speed = 0;
        for (const CardModel& card : model_.cards) speed += model_.tasks_per_card / card.slowdown;
        return speed * std::lerp(1, 1 / model_.contention, contended_time / day);
    }

    const HostModel& model_;
    Conditions conditions_;
    fake::FakeClock clock_;
    fake::FakeBoinc boinc_;
    fake::FakeProber prober_;
    commands::Options options_;
    Server gpu_server_;
    Server cpu_server_;
    std::vector<double> clients_errors_;
    std::vector<double> our_errors_;
    std::optional<Seconds> learnt_after_;
    int starts_when_learnt_ = 0;
};

}  // namespace

Figures simulate(const Scenario& scenario, Policy policy, const Conditions& conditions) {
    return Simulation{scenario, conditions}.run(policy);
}

}  // namespace retime::simulation
