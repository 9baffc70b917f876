// When the watcher keeps tasks off the slow card. On each host, a CPU task rules out a restart.
#include "trial.hpp"

namespace retime::trials::holds {
namespace {

void start_beside_unsaved_work(Machine& host) {
    give_speeds(host);
    host.add(never_saving(task_of("cpu", 100h, 1000h, fake::sieve_on_cpu)));
    host.boinc.start();
    host.clock.advance(5h);
}

// The slow card gets six tasks in turn. Each is allowed 10,000 s; an easy one needs 7,000 s there,
// and a hard one 21,000 s.
fake::Tally tally_with_hard_tasks(const std::set<int>& hard) {
    Machine host;
    start_beside_unsaved_work(host);
    host.add(task_of("on_the_fast_card", 30h, 3000h, fake::sieve_on_gpu));
    for (int number = 0; number < 6; ++number) {
        fake::NewTask task = task_of(std::to_string(number), 1000s, 10'000s);
        if (hard.contains(number)) task.job.work *= 3;
        host.add(task);
    }
    host.clock.advance(2s);
    host.watch_for(13h);
    return host.boinc.tally();
}

TEST(Hold, KeepsTasksOffACardWhereMostWouldBeAborted) {
    EXPECT_EQ(tally_with_hard_tasks({0, 1, 2, 3, 4, 5}).aborted, 1);
}

TEST(Hold, DoesNotIdleACardForTheOddHardTask) {
    EXPECT_EQ(tally_with_hard_tasks({2}).finished, 5);
}

// The queue lasts 9 hours, or 14 at most without the slow card.
bool is_held_back(Seconds time_to_deadline) {
    Host three_cards = fake::two_card_host();
    Card& third = three_cards.cards.emplace_back(three_cards.cards.front());
    third.id.device_num = 2;
    third.pci = "0000:03:00";
    third.best = false;
    Machine host{three_cards};
    start_beside_unsaved_work(host);
    host.options.speeds.given[{Vendor::nvidia, 2}] = fake::server_flops * 7;
    host.add(task_of("on_card_0", 10h, 1000h));
    host.add(task_of("on_card_1", 10min, 1000h));
    host.add(task_of("on_card_2", 10h, 1000h));
    fake::NewTask waiting = task_of("waiting", 100s, 130s);
    waiting.time_to_deadline = time_to_deadline;
    host.add(waiting);
    host.clock.advance(2s);
    host.watch_for(80min);
    return host.record_of("waiting").cards.empty();
}

TEST(Hold, IsMadeOnlyIfTheOtherCardsCanMeetTheDeadline) {
    EXPECT_TRUE(is_held_back(20h));
    EXPECT_FALSE(is_held_back(8h));
}

}  // namespace
}  // namespace retime::trials::holds
