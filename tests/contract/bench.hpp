// The client that a contract test runs on: the real one in $CONTRACT_DATA_DIR, or else the fake.
// Both hold the same host, which tests/client/test_client_contract.py describes for the real one.
#pragma once

#include "fake/client.hpp"
#include "fake/hosts.hpp"

namespace retime::contract {

using namespace std::chrono_literals;

inline constexpr Seconds time_to_reply{8};

// Its first reply brings a task.
class SlowServer : public fake::Server {
public:
    fake::Reply answer(const fake::Request&) override {
        fake::Reply reply{.delay = time_to_reply, .backoff = 0s};
        if (!std::exchange(has_sent_, true)) reply.tasks = {fake::task_of("sent", 1h, 2h)};
        return reply;
    }

private:
    bool has_sent_ = false;
};

class Bench {
public:
    Bench() {
        if (const char* data_dir = std::getenv("CONTRACT_DATA_DIR")) {
            client_ = client::real_client(data_dir, {});
            return;
        }
        Host host = fake::two_card_host();
        auto& versions = host.projects.front().versions;
        versions.push_back(versions.front());
        versions.back().app = "half";
        versions.back().resources.gpus = 0.5;
        boinc_.emplace(
            clock_, host,
            fake::Settings{
                .servers = {{fake::project_url, &server_}}, .min_buffer = 0s, .report_delay = 0s});
        add_tasks(versions.size() - 1);
        boinc_->start();
        clock_.advance(1s);
        client_ = std::make_unique<fake::FakeClient>(*boinc_);
    }

    client::Client& client() { return *client_; }
    os::Clock& clock() { return boinc_ ? clock_ : os::system_clock(); }

private:
    // All are suspended, and each test resumes those that it needs.
    void add_tasks(std::size_t half_card) {
        using fake::CheckpointHabit;
        struct Row {
            std::string name;
            std::size_t version = fake::search_on_gpu;
            CheckpointHabit checkpoints = CheckpointHabit::every(1s);
            Seconds work = 1h;
            Seconds limit = 2h;
            Seconds elapsed{};
        };
        const Row rows[] = {{"first"},
                            {"second"},
                            {"other-app", fake::sieve_on_gpu},
                            {"unsaved", fake::search_on_gpu, CheckpointHabit::never()},
                            {"half-1", half_card},
                            {"half-2", half_card},
                            {"half-3", half_card},
                            {"cpu", fake::sieve_on_cpu},
                            {"cpu-unsaved", fake::sieve_on_cpu, CheckpointHabit::never()},
                            {.name = "short", .work = 1s},
                            {.name = "overdue", .limit = 121s, .elapsed = 119s},
                            {.name = "overdue-too", .limit = 121s, .elapsed = 119s},
                            {.name = "tiny-limit", .limit = 119s, .elapsed = 119s}};
        for (const Row& row : rows) {
            fake::NewTask task = fake::task_of(row.name, row.work, row.limit, row.version);
            task.job.checkpoints = row.checkpoints;
            task.elapsed = row.elapsed;
            task.is_suspended = true;
            boinc_->add_task(fake::project_url, task);
        }
    }

    fake::FakeClock clock_;
    SlowServer server_;
    std::optional<fake::FakeBoinc> boinc_;
    std::unique_ptr<client::Client> client_;
};

}  // namespace retime::contract
