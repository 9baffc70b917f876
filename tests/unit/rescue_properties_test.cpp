// The watcher on random hosts, judged by the fake client's true values.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "fake/client.hpp"
#include "fake/events.hpp"
#include "fake/hosts.hpp"
#include "fake/prober.hpp"
#include "retime/watch/watch.hpp"
#include "simulation/oracle.hpp"

namespace retime::rescue_properties {
namespace {

class Dice {
public:
    explicit Dice(unsigned seed) : random_(seed) {}

    double between(double low, double high) {
        return std::lerp(low, high, std::generate_canonical<double, 32>(random_));
    }
    Seconds seconds(double low, double high) { return Seconds{between(low, high)}; }
    bool one_in(int cases) { return between(0, cases) < 1; }

    fake::CheckpointHabit habit() {
        if (one_in(5)) return fake::CheckpointHabit::never();
        if (one_in(4)) return fake::CheckpointHabit::once(seconds(2, 100));
        return fake::CheckpointHabit::every(one_in(2) ? seconds(10, 100) : seconds(100, 600));
    }

private:
    std::mt19937 random_;
};

// A queue, and a server that sends the rest of it slowly, one task at each call by the user.
class RandomHost : fake::Server {
public:
    explicit RandomHost(unsigned seed) : dice_(seed), boinc(clock, host_with_shares()) {
        const double slowdown = dice_.between(2, 15);
        // The probe may see only half of the real gap between the cards.
        probed_slowdown = slowdown * dice_.between(0.5, 1);
        if (dice_.one_in(3)) max_loss = dice_.seconds(10, 300);

        const fake::CheckpointHabit habits[] = {dice_.habit(), dice_.habit(), dice_.habit()};
        for (int number = 0; number < task_count; ++number) {
            const std::size_t version = dice_.one_in(4)   ? fake::sieve_on_cpu
                                        : dice_.one_in(2) ? fake::sieve_on_gpu
                                                          : fake::search_on_gpu;
            const Seconds estimate = dice_.seconds(100, 500);
            fake::NewTask task = fake::task_of(fmt::format("task{}", number), estimate,
                                               estimate * dice_.between(3, 10), version);
            task.job.work *= dice_.between(0.8, 1.25);
            task.job.slowdown[fake::slow_card] = slowdown;
            task.job.checkpoints = habits[version];
            if (version == fake::sieve_on_cpu) {
                task.estimate.value *= 5;
                task.bound.value *= 5;
                task.job.work *= 5;
            }
            tasks_.push_back(task);
            if (dice_.one_in(2)) {
                boinc.add_task(fake::project_url, task);
            } else {
                unsent_.push_back({.tasks = {task}, .delay = dice_.seconds(1, 40)});
                clock.after(dice_.seconds(0, 1500), [this] { call_server(); });
            }
        }
        boinc.settings.servers[fake::project_url] = this;
        boinc.start();
        clock.advance(dice_.seconds(1, 100));
        check();
    }

    Seconds work_lost() const {
        Seconds work{};
        for (const auto& [task, record] : boinc.records()) {
            work += record.discarded;
            if (record.end && record.end->exit_status != 0) work += record.end->elapsed;
        }
        return work;
    }

    // What aborts would have lost, had each task run where it did and kept the limit it came with.
    Seconds work_at_stake() const {
        Seconds work{};
        for (const fake::NewTask& task : tasks_) {
            if (is_doomed(task)) work += task.bound / fake::server_flops;
        }
        return work;
    }

    static constexpr int task_count = 10;

private:
    Dice dice_;

public:
    fake::FakeClock clock;  // interrupted once every task has ended, or after a day
    fake::FakeBoinc boinc;
    double probed_slowdown = 1;
    std::optional<Seconds> max_loss;
    Seconds greatest_loss{};  // by one task at one time
    std::set<std::string> changed_card;

private:
    Host host_with_shares() {
        Host host = fake::two_card_host();
        if (dice_.one_in(3)) {
            for (AppVersion& version : host.projects.front().versions) version.resources.gpus /= 2;
        }
        return host;
    }

    void call_server() {
        if (!boinc.answers() || boinc.is_calling_server()) {
            return clock.after(Seconds{5}, [this] { call_server(); });
        }
        ++calls_by_user_;
        boinc.update(fake::project_url);
    }

    fake::Reply answer(const fake::Request&) override {
        if (calls_by_user_ == 0) return {.delay = dice_.seconds(1, 20), .backoff = Seconds{200}};
        --calls_by_user_;
        fake::Reply reply = unsent_.back();
        unsent_.pop_back();
        return reply;
    }

    bool is_doomed(const fake::NewTask& task) const {
        const auto& cards = boinc.records().at(fake::id_of(task.name)).cards;
        const bool is_slowed =
            std::ranges::count(cards, std::vector{fake::slow_card.device_num}) > 0;
        return is_slowed && task.job.work * task.job.slowdown.at(fake::slow_card) >
                                task.bound / fake::server_flops;
    }

    void check() {
        int ended = 0;
        for (const fake::NewTask& task : tasks_) {
            const auto found = boinc.records().find(fake::id_of(task.name));
            if (found == boinc.records().end()) continue;
            const fake::TaskRecord& record = found->second;
            const Seconds before = std::exchange(discarded_[task.name], record.discarded);
            const bool is_lost_either_way = record.checkpoint_done == 0 && is_doomed(task);
            if (!is_lost_either_way) {
                greatest_loss = std::max(greatest_loss, record.discarded - before);
            }
            // A task with nothing saved starts afresh, on whichever card.
            if (record.checkpoint_done > 0) {
                const auto first = saved_on_.try_emplace(task.name, record.cards.back()).first;
                if (first->second != record.cards.back()) changed_card.insert(task.name);
            }
            ended += record.end ? 1 : 0;
        }
        if (ended == task_count || clock.monotonic() > std::chrono::days{1})
            clock.set_interrupted();
        clock.after(Seconds{5}, [this] { check(); });
    }

    std::vector<fake::NewTask> tasks_;
    std::vector<fake::Reply> unsent_;
    int calls_by_user_ = 0;
    std::map<std::string, Seconds> discarded_;
    std::map<std::string, std::vector<int>> saved_on_;
};

std::string story_of(const fake::FakeBoinc& boinc, const fake::RecordedEvents& events) {
    std::string story;
    for (const fake::LogLine& line : boinc.log()) {
        story += fmt::format("{:6.0f} {}\n", (line.at - fake::FakeClock::epoch).count(), line.text);
    }
    for (const Event& event : events.all) {
        if (event.kind != EventKind::step) story += event.message + '\n';
    }
    return story;
}

class WatchOnARandomHost : public ::testing::TestWithParam<unsigned> {};

TEST_P(WatchOnARandomHost, SavesWhatIsWorthSavingAndDoesNoHarm) {
    RandomHost alone{GetParam()};
    alone.clock.sleep(std::chrono::days{2});

    RandomHost host{GetParam()};
    simulation::Oracle oracle{host.clock, host.boinc};
    oracle.max_loss = host.max_loss.value_or(Seconds::max());
    fake::FakeClient client{host.boinc};
    fake::FakeProber prober{host.clock, host.boinc, {}};
    fake::RecordedEvents events;
    commands::Options options;
    options.speeds.given = {{fake::fast_card, Flops{900 * giga}},
                            {fake::slow_card, Flops{900 * giga / host.probed_slowdown}}};
    options.policy.max_loss = host.max_loss.value_or(options.policy.max_loss);
    options.policy.max_loss_is_set = host.max_loss.has_value();

    EXPECT_FALSE(watch::watch({client, prober, host.clock, events}, options).error);

    for (const auto& [task, lost, cost] : oracle.needless_aborts()) {
        ADD_FAILURE() << fmt::format("{} lost {:.0f} s, and {:.0f} s would have saved it", task,
                                     lost.count(), cost.count());
    }
    const fake::Tally tally = host.boinc.tally();
    EXPECT_EQ(tally.finished + tally.aborted, RandomHost::task_count);
    EXPECT_EQ(tally.never_arrived, 0);
    EXPECT_EQ(host.changed_card, std::set<std::string>{});
    EXPECT_LE(host.greatest_loss.count(), oracle.max_loss.count());

    // A restart shifts which card each later task gets, and so which would have been aborted.
    const Seconds with_no_tool = std::max(alone.work_lost(), host.work_at_stake());
    // A task that was judged to be in danger may scrape through, or be given the fast card.
    const Seconds precaution = plan::Policy{}.max_loss;
    EXPECT_LE(host.work_lost().count(), (with_no_tool + precaution).count());
    RecordProperty("loss_beyond_no_tool",
                   static_cast<int>((host.work_lost() - with_no_tool).count()));
    if (HasFailure()) fmt::print("{}", story_of(host.boinc, events));
}

// RETIME_RANDOM_HOSTS=2000 makes a longer search.
unsigned host_count() {
    const char* const count = std::getenv("RETIME_RANDOM_HOSTS");
    return count != nullptr ? static_cast<unsigned>(std::stoul(count)) : 24;
}

INSTANTIATE_TEST_SUITE_P(Seeds, WatchOnARandomHost, ::testing::Range(0U, host_count()));

}  // namespace
}  // namespace retime::rescue_properties
