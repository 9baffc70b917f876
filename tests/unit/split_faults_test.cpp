// A failure, a kill and a full disk at every step of `split` and `join`.
#include <sys/resource.h>

#include <csignal>

#include "faults.hpp"
#include "split_machine.hpp"

namespace retime::fake::split {
namespace {

// No file can grow while one exists.
class FullDisk {
public:
    FullDisk() : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
        ::getrlimit(RLIMIT_FSIZE, &before_);
        const rlimit none{0, before_.rlim_max};
        ::setrlimit(RLIMIT_FSIZE, &none);
    }
    FullDisk(const FullDisk&) = delete;
    ~FullDisk() {
        ::setrlimit(RLIMIT_FSIZE, &before_);
        std::signal(SIGXFSZ, handler_);
    }

private:
    void (*handler_)(int);
    rlimit before_{};
};

struct SplitScene {
    const char* name;
    commands::Command command;
    void (*prepare)(SplitMachine&);
    void (*expect)(SplitMachine&);
};

// Names the test.
void PrintTo(const SplitScene& scene, std::ostream* out) {
    *out << scene.name;
}

class SplitFaults : public ::testing::TestWithParam<SplitScene> {
protected:
    static report::Report run(Machine& machine) {
        return static_cast<SplitMachine&>(machine).on_host(GetParam().command);
    }

    // A call that only reads leaves the host as the change before it did.
    static void at_every_step(const std::function<Outcome(SplitMachine&, const Call&)>& disturb) {
        SplitMachine undisturbed;
        GetParam().prepare(undisturbed);
        int steps = 0;
        bool follows_a_change = true;
        for (const Call& call : calls_of(undisturbed, run)) {
            const bool is_change = call.changes_the_client() || call.name == "commit";
            if (!std::exchange(follows_a_change, is_change) && !is_change) continue;
            SCOPED_TRACE(std::to_string(call.number) + ": " + call.name);
            SplitMachine machine;
            GetParam().prepare(machine);

            EXPECT_TRUE(disturb(machine, call).has_struck);

            machine.clock.advance(2s);
            expect_no_card_in_two_clients(machine);
            EXPECT_TRUE(machine.finishes(GetParam().command)) << machine.said();
            GetParam().expect(machine);
            if (HasFailure()) return;
            ++steps;
        }
        EXPECT_GE(steps, 3);
    }

    static void at_every_step(Fault fault) {
        at_every_step([&](SplitMachine& machine, const Call& call) {
            return run_with_fault(machine, run, fault, call);
        });
    }
};

TEST_P(SplitFaults, AFailureLosesNothing) {
    at_every_step(Fault::failure);
}

TEST_P(SplitFaults, AKillLosesNothing) {
    at_every_step(Fault::kill);
}

TEST_P(SplitFaults, AFullDiskLosesNothing) {
    at_every_step([](SplitMachine& machine, const Call& call) {
        std::optional<FullDisk> full;
        return run_with_action(
            machine, run, [&] { full.emplace(); }, call);
    });
}

INSTANTIATE_TEST_SUITE_P(
    Faults, SplitFaults,
    ::testing::Values(
        SplitScene{"drain", commands::split,
                   [](SplitMachine& machine) {
                       machine.start_with_a_queue();
                       machine.options.split.request.tasks_per_card = {{slow_card, 2}};
                   },
                   expect_split},
        SplitScene{
            "split", commands::split,
            [](SplitMachine& machine) {
                machine.add(task_of("a", 100h, 1000h));
                machine.boinc.start();
                machine.clock.advance(70s);
                machine.options.split.request.tasks_per_card = {{fast_card, 2}, {slow_card, 2}};
                machine.launcher.supply = {task_of("x", 1h, 100h)};
            },
            expect_split},
        SplitScene{"wait", commands::join,
                   [](SplitMachine& machine) { machine.split_with_a_queue(); }, expect_joined},
        SplitScene{"join", commands::join,
                   [](SplitMachine& machine) {
                       machine.split_with_a_queue();
                       machine.clock.advance(20min);
                   },
                   expect_joined}));

}  // namespace
}  // namespace retime::fake::split
