// A fake client with all that a command needs to run against it.
//
//     Machine machine;
//     machine.add(task_of("a", 100s, 130s));
//     machine.boinc.start();
//     const report::Report report = machine.run(commands::fix);
#pragma once

#include "fake/client.hpp"
#include "fake/events.hpp"
#include "fake/hosts.hpp"
#include "fake/prober.hpp"
#include "retime/commands/commands.hpp"
#include "retime/watch/watch.hpp"

namespace retime::fake {

struct Machine {
    explicit Machine(Host host = two_card_host()) : boinc{clock, std::move(host)} {}

    void add(const NewTask& task) { boinc.add_task(project_url, task); }
    const TaskRecord& record_of(std::string task) const {
        return boinc.records().at(id_of(std::move(task)));
    }

    // Each run is as a new process would make it.
    report::Report run(commands::Command command) {
        FakeClient client{boinc};
        client.on_call = on_call;
        return command({client, prober, clock, events}, options);
    }

    report::Report watch_for(Seconds time) {
        clock.interrupt_after(time);
        report::Report report = run(watch::watch);
        clock.end_interruptions();
        return report;
    }

    FakeClock clock;
    FakeBoinc boinc;
    FakeProber prober{
        clock, boinc, {{fast_card, server_flops* slow_card_slowdown}, {slow_card, server_flops}}};
    RecordedEvents events;
    commands::Options options;
    decltype(FakeClient::on_call) on_call;
};

}  // namespace retime::fake
