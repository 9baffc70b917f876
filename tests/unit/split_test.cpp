// `split` and `join` on fake clients.
#include "retime/boinc/split_settings.hpp"
#include "split_machine.hpp"

namespace retime::fake::split {
namespace {

TEST(Split, WaitsForTheTaskOnTheCardAndStartsNoOtherThere) {
    SplitMachine machine;
    machine.start_with_a_queue();

    EXPECT_EQ(machine.exit_of(commands::split), 75);
    EXPECT_TRUE(contains(machine.said(), "b is running on nvidia:1")) << machine.said();
    EXPECT_EQ(machine.findings(), Names{"split-unfinished"});
    machine.clock.advance(10min);
    EXPECT_FALSE(machine.boinc.is_busy(slow_card));
    EXPECT_TRUE(machine.on_host(commands::carry_on_split).changed);

    expect_split(machine);
    EXPECT_EQ(machine.boinc.tally().starts, 2);
    EXPECT_EQ(machine.exit_of(commands::split), 0);
    EXPECT_FALSE(machine.last.changed);
    EXPECT_EQ(machine.last.parts.size(), 2U);
}

TEST(Split, APauseWhileTheCardDrainsPutsItsTaskBackOnIt) {
    SplitMachine machine;
    machine.options.speeds.given.clear();
    machine.start_with_a_queue();
    ASSERT_EQ(machine.exit_of(commands::split), 75);

    EXPECT_EQ(machine.exit_of(commands::probe), 0);

    machine.clock.advance(5s);
    EXPECT_TRUE(machine.boinc.is_busy(slow_card));
    expect_no_harm_to(machine.boinc);
}

TEST(Split, ShowsItsPlanAndWritesNothingWithoutConsent) {
    SplitMachine machine;
    machine.start_with_a_queue();
    machine.options.split.confirmed = false;

    EXPECT_EQ(machine.exit_of(commands::split), 64);
    machine.options.dry_run = true;
    machine.options.split.request.cards = {fast_card};
    EXPECT_EQ(machine.exit_of(commands::split), 0);

    EXPECT_TRUE(machine.last.would_change());
    ASSERT_EQ(machine.last.parts.size(), 2U);
    EXPECT_EQ(machine.last.parts[1].cards.at(0).id, fast_card);
    EXPECT_EQ(machine.last.parts[1].port, 31417);
    EXPECT_FALSE(machine.has_split_dir());
}

TEST(Split, LeavesLikeCardsTogether) {
    Host host = two_card_host();
    host.cards[1].name = "NVIDIA Fast";
    SplitMachine machine{host};
    machine.start_with_a_queue();

    EXPECT_EQ(machine.exit_of(commands::split), 0);

    EXPECT_FALSE(machine.last.changed || machine.has_split_dir());
    EXPECT_EQ(machine.last.parts.size(), 1U);
}

TEST(Split, RefusesBeforeItWritesAnything) {
    const std::map<std::string, std::function<void(SplitMachine&)>> causes{
        {"needs a port", [](auto& machine) { machine.launcher.first_free_port = 40000; }},
        {"not running", [](auto& machine) { machine.boinc.crash(); }},
        {"would make the client discard",
         [](auto& machine) { machine.boinc.settings.damaged_accounts = {project_url}; }},
        {"cc_config.xml, line",
         [](auto& machine) { machine.boinc.settings.config = "<cc_config>"; }},
        {"<coproc>", [](auto& machine) {
             machine.boinc.settings.config =
                 boinc::with_options("", "<coproc><type>NVIDIA</type><count>2</count></coproc>");
         }}};
    for (const auto& [words, cause] : causes) {
        SplitMachine machine;
        machine.start_with_a_queue();
        cause(machine);

        EXPECT_EQ(machine.exit_of(commands::split), 69) << words;
        EXPECT_FALSE(machine.has_split_dir()) << words;
        if (!contains(words, "discard")) {
            EXPECT_TRUE(contains(machine.said(), words)) << machine.said();
        }
    }
}

TEST(Split, FetchesNothingUntilTheRemainingCardCanMeetEveryDeadline) {
    SplitMachine machine;
    for (int i = 0; i < 12; ++i) {
        NewTask task = task_of("t" + std::to_string(i), 1h, 100h);
        task.job.slowdown = {{slow_card, 1.5}};
        task.time_to_deadline = 11h;
        machine.add(task);
    }
    machine.options.speeds.given = {{fast_card, server_flops * 1.5}, {slow_card, server_flops}};
    machine.boinc.start();
    machine.clock.advance(70s);

    EXPECT_EQ(machine.exit_of(commands::split), 75);
    EXPECT_TRUE(contains(machine.said(), "deadline")) << machine.said();
    EXPECT_TRUE(machine.boinc.host().projects[0].no_new_tasks);
    for (int i = 0; i < 60 && machine.exit_of(commands::split) == 75; ++i)
        machine.clock.advance(10min);

    expect_split(machine);
    machine.clock.advance(12h);
    for (const auto& [id, record] : machine.boinc.records()) {
        EXPECT_LT(record.end.value().at, FakeClock::epoch + 11h) << id.name;
    }
}

// The fast card fails five tasks while the slow one works. Ten more like them are suspended.
void start_with_a_failing_fast_card(SplitMachine& machine) {
    machine.boinc.start();
    machine.clock.advance(5s);
    for (int i = 0; i < 16; ++i) {
        NewTask task = task_of("t" + std::to_string(i), 600s, 1000h);
        task.job.fails_on = fast_card.device_num;
        task.job.slowdown = {{fast_card, 1.0 / 600}};
        machine.add(task);
        if (i > 5) machine.boinc.set_suspended({project_url, task.name}, true);
    }
    machine.watch_for(2min);
    ASSERT_EQ(machine.boinc.tally().failed, 5);
}

TEST(Split, CopiesTheUsersSwitchesAsTheyAreAndNotAsTheyWereLastSaved) {
    for (const bool is_set : {true, false}) {
        SplitMachine machine;
        machine.boinc.start();
        machine.clock.advance(1min);
        machine.boinc.set_no_new_tasks(project_url, !is_set);
        machine.clock.advance(1min);
        const RunMode mode = is_set ? RunMode::never : RunMode::always;
        machine.boinc.set_no_new_tasks(project_url, is_set);
        machine.boinc.set_mode(Activity::gpu, mode, 0s);

        ASSERT_EQ(machine.exit_of(commands::split), 0) << machine.said();

        EXPECT_EQ(machine.extra().host().projects[0].no_new_tasks, is_set);
        EXPECT_EQ(machine.extra().mode(Activity::gpu).permanent, mode);
    }
}

TEST(Split, KeepsTheQueueFromAFastestCardThatFailsIt) {
    for (const bool has_rule : {false, true}) {
        SplitMachine machine;
        start_with_a_failing_fast_card(machine);
        if (has_rule) {
            machine.options.apply = true;
            ASSERT_EQ(machine.run(commands::doctor).rules.size(), 1U);
            machine.clock.advance(72h);  // the failures are forgotten, and the rule stays
        }

        ASSERT_TRUE(machine.finishes(commands::split)) << machine.said();

        EXPECT_EQ(cards_used_by(machine.boinc), Names{"Slow"});
        EXPECT_EQ(cards_used_by(machine.extra()), Names{"Fast"});
        EXPECT_TRUE(machine.extra().host().projects[0].exclusions.empty());
    }
}

TEST(Split, WaitsForTheQueueIfToldToLeaveItWithAFailingCard) {
    SplitMachine machine;
    start_with_a_failing_fast_card(machine);
    machine.options.split.request.cards = {slow_card};

    EXPECT_EQ(machine.exit_of(commands::split), 75);

    EXPECT_TRUE(contains(machine.said(), "could run on none")) << machine.said();
    EXPECT_TRUE(machine.boinc.host().projects[0].exclusions.empty());
}

TEST(Split, AClientThatLacksItsCardNeverCallsAServer) {
    SplitMachine machine;
    machine.launcher.cards.pop_back();
    machine.start_with_a_queue();

    EXPECT_FALSE(machine.finishes(commands::split));

    machine.clock.advance(1h);
    EXPECT_TRUE(contains(machine.said(), "does not find its card")) << machine.said();
    EXPECT_EQ(machine.launcher.requests, 0);
    EXPECT_EQ(machine.findings(), Names{"card-in-no-client"});
    EXPECT_TRUE(machine.finishes(commands::join));
    expect_joined(machine);
}

TEST(Split, CardsFollowTheirClientsAcrossAReboot) {
    const std::vector<Card> before = two_card_host().cards;
    const auto numbered = [](std::vector<Card> cards) {
        for (int i = 0; Card & card : cards) card.id.device_num = i++;
        return cards;
    };
    Card other = before[0];
    other.name = "Other";
    const std::vector<std::tuple<std::vector<Card>, Names, Names, Names>> cases{
        {{before[1], before[0]}, {"Fast"}, {"Slow"}, {}},
        {{other, before[0], before[1]}, {"Other", "Fast"}, {"Slow"}, {}},
        {{before[0], before[1], other}, {"Other", "Fast"}, {"Slow"}, {}},
        {{before[0], other}, {"Other", "Fast"}, {}, {"card-not-seen-by-client"}}};
    for (const auto& [cards, in_main, in_extra, findings] : cases) {
        SplitMachine machine;
        machine.split_with_a_queue();
        for (FakeBoinc* boinc : {&machine.boinc, &machine.extra()}) {
            boinc->reboot();
            boinc->set_cards(numbered(cards));
            boinc->start();
        }
        machine.clock.advance(5s);
        machine.on_call = [&](std::string_view, Moment) {
            if (machine.extra().answers()) expect_no_card_in_two_clients(machine);
        };
        const bool is_right = cards_used_by(machine.extra()) == in_extra;
        EXPECT_EQ(machine.findings().empty(), is_right);

        EXPECT_FALSE(machine.on_host(commands::carry_on_split).error);

        EXPECT_EQ(cards_used_by(machine.boinc), in_main);
        EXPECT_EQ(cards_used_by(machine.extra()), in_extra);
        EXPECT_EQ(machine.findings(), findings);
    }
}

TEST(Split, AStoppedExtraClientIsReportedAndStartedButNotWhileTheMainOneIsStopped) {
    SplitMachine machine;
    machine.split_with_a_queue();
    machine.boinc.reboot();
    machine.extra().reboot();

    EXPECT_FALSE(machine.on_host(commands::carry_on_split).changed);
    machine.boinc.start();
    machine.clock.advance(5s);
    EXPECT_EQ(machine.findings(), Names{"card-in-no-client"});
    EXPECT_TRUE(machine.on_host(commands::carry_on_split).changed);

    expect_split(machine);
}

TEST(Join, WaitsUntilEveryTaskIsReportedAndNamesOneThatIsStuck) {
    SplitMachine machine;
    machine.split_with_a_queue();
    EXPECT_EQ(machine.extra().active_tasks().size(), 2U);
    machine.extra().set_suspended(id_of("y"), true);
    machine.launcher.supply = {task_of("unwanted", 1h, 10h)};

    EXPECT_FALSE(machine.finishes(commands::join));
    EXPECT_TRUE(contains(machine.said(), "y is suspended")) << machine.said();
    machine.extra().set_suspended(id_of("y"), false);
    EXPECT_TRUE(machine.finishes(commands::join)) << machine.said();

    EXPECT_EQ(machine.launcher.reported, 2);
    expect_joined(machine);
    EXPECT_GE(machine.boinc.limit_in_force(id_of("c")).value(), 10 * 70h * 0.99);
}

TEST(Join, KeepsARunningTaskOnItsCardThoughAnEarlierOneComesBack) {
    SplitMachine machine;
    machine.options.split.request.cards = {fast_card};
    machine.add(task_of("a", 5min, 10h));
    machine.add(task_of("b", 10h, 1000h));
    machine.boinc.start();
    machine.clock.advance(70s);
    ASSERT_TRUE(machine.finishes(commands::split)) << machine.said();

    EXPECT_TRUE(machine.finishes(commands::join)) << machine.said();

    expect_joined(machine);
    EXPECT_TRUE(machine.boinc.is_busy(slow_card));
}

TEST(Join, CallsOffASplitThatIsDrainingAndIsCalledOffByASplit) {
    SplitMachine machine;
    machine.start_with_a_queue();
    ASSERT_EQ(machine.exit_of(commands::split), 75);
    EXPECT_EQ(machine.exit_of(commands::join), 0);
    expect_joined(machine);
    EXPECT_EQ(machine.boinc.tally().starts, 1);

    SplitMachine other;
    other.split_with_a_queue();
    ASSERT_EQ(other.exit_of(commands::join), 75);
    EXPECT_EQ(other.exit_of(commands::split), 0);
    expect_split(other);
}

TEST(Join, NeedsNoRecord) {
    SplitMachine machine;
    machine.split_with_a_queue();
    const os::Path record = client::split_record_of(machine.boinc.data_dir());
    client::write_settings(record, "damaged");
    EXPECT_EQ(machine.exit_of(commands::join), 65);
    EXPECT_EQ(machine.findings(), Names{"split-unfinished"});
    os::remove_file(record);

    EXPECT_EQ(machine.exit_of(commands::split), 69);
    EXPECT_TRUE(machine.finishes(commands::join)) << machine.said();
    expect_joined(machine);
}

TEST(Join, TakesOutOnlyWhatWasOursOnceTheManagerHasRewrittenTheFile) {
    const std::string rewritten =
        "<cc_config><options>\n<allow_multiple_clients>1</allow_multiple_clients>\n"
        "<ignore_nvidia_dev>1</ignore_nvidia_dev>\n<ignore_nvidia_dev>5</ignore_nvidia_dev>\n"
        "</options></cc_config>";
    SplitMachine machine;
    machine.split_with_a_queue();
    machine.boinc.settings.config = rewritten;

    EXPECT_FALSE(machine.on_host(commands::carry_on_split).changed);
    EXPECT_TRUE(machine.finishes(commands::join)) << machine.said();

    EXPECT_EQ(
        machine.boinc.settings.config,
        "<cc_config><options>\n<ignore_nvidia_dev>5</ignore_nvidia_dev>\n</options></cc_config>");
}

TEST(SplitSettings, WhatIsTakenOutLeavesTheFirstText) {
    for (const std::string text :
         {"", "<cc_config></cc_config>", "<cc_config>\n<log_flags>\n</log_flags>\n</cc_config>\n",
          "<!-- mine -->\r\n<cc_config>\r\n  <options>\r\n  </options>\r\n</cc_config>",
          "<cc_config><options></options><options><ncpus>2</ncpus></options></cc_config>",
          "<cc_config><options/></cc_config>"}) {
        const std::string split = boinc::with_split_options(text, "f", {{slow_card}, "a&b"});

        EXPECT_EQ(boinc::parse_client_config(split).ignored, std::set{slow_card}) << text;
        EXPECT_EQ(boinc::without_split_options(split, {slow_card}, false), text);
    }
}

TEST(SplitSettings, AClientThatRunsCpuWorkLeavesRoomForTheOthers) {
    const PreferenceValues before{{"max_ncpus_pct", 75}, {"suspend_cpu_usage", 25}};

    const PreferenceValues after = plan::adjusted_preferences(before, 8, {1, 1}, true);

    EXPECT_EQ(static_cast<int>(8 * after.at("max_ncpus_pct") / 100), 4);
    EXPECT_EQ(after.at("suspend_cpu_usage"), 50);
    EXPECT_EQ(plan::adjusted_preferences(before, 8, {1, 1}, false).at("max_ncpus_pct"), 75);
}

}  // namespace
}  // namespace retime::fake::split
