#include "joint_probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "checkpoints.hpp"
#include "fix.hpp"
#include "retime/client/discovery.hpp"
#include "retime/os/clock.hpp"

namespace retime::commands {
namespace {

// Once one client is paused, its cards are idle while the next is waited for.
constexpr Seconds longest_idle_wait{10};

// A pause is timed for one client's measuring. If it ran out, tasks could resume on other cards.
constexpr Seconds latest_measurement{60};

// A client, entered and locked. Everything that touches it is done as its folder's owner.
class Member {
public:
    Member(Share& share, Occasion occasion)
        : share_(share), options_(share.options), owner_(os::acting_credentials()) {
        options_.wait = std::min(options_.wait, longest_idle_wait);
        const os::ActingAs as_we_are{owner_};
        trouble_ = failure_of([&] { enter(occasion); });
        owner_ = os::acting_credentials();
    }

    Member(const Member&) = delete;

    ~Member() {
        const os::ActingAs owner{owner_};
        speeds_.reset();
        site_.reset();
    }

    bool calls_for_probe() const { return calls_for_probe_; }

    // Says whether there is a card to measure for it.
    bool prepare(Occasion occasion) {
        if (trouble_) return false;
        const os::ActingAs owner{owner_};
        std::vector<Card> wanted = view_.snapshot.host.cards;
        if (occasion == Occasion::needed) wanted = speeds_->unknown_among(wanted);
        std::erase_if(wanted,
                      [&](const Card& card) { return options_.given_speeds.contains(card.id); });
        trouble_ = failure_of(
            [&] { is_prepared_ = !wanted.empty() && speeds_->prepare(view_, std::move(wanted)); });
        return is_prepared_;
    }

    // Whether a pause now would cost it little. Throws if it cannot be paused at all.
    bool is_at_good_moment() {
        return on_its_behalf([&] {
            if (!is_running()) return true;
            view_.active = view_.rpc->active_tasks();
            return excessive_losses(*site_, view_, Disruption::pause).empty();
        });
    }

    void require_good_moment() {
        on_its_behalf([&] {
            if (is_running()) require_little_loss(*site_, view_, Disruption::pause);
        });
    }

    // What `work` throws is not this client's doing, and so is not put down to it.
    void while_paused(const std::function<void()>& work) {
        if (trouble_) return work();
        std::optional<Error> failure;
        on_its_behalf([&] { with_idle_cards(*site_, view_, [&] { failure = failure_of(work); }); });
        if (failure) throw Error{*failure};
    }

    // Measures what the pool lacks, which another owner's probe may have had no right to.
    void measure(SpeedsByFingerprint& pool, std::chrono::steady_clock::time_point start) {
        if (!is_prepared_) return;
        const os::ActingAs owner{owner_};
        const auto failure = failure_of([&] {
            if (!speeds_->adopt(pool)) return;
            const Seconds spent = std::chrono::steady_clock::now() - start;
            if (spent < std::min(options_.probe_timeout, latest_measurement)) {
                return speeds_->measure();
            }
            speeds_->give_up("measuring for another client took all the time that there was");
        });
        os::throw_if_interrupted();
        if (failure) share_.report.error = failure;
        for (const auto& [cache_key, speed] : speeds_->found()) {
            if (speed.source == Source::measured) pool.try_emplace(cache_key, speed);
        }
    }

    void hand_over(const std::optional<Error>& obstacle) {
        SharedProbe& probe = share_.options.shared_probe.emplace();
        if (!speeds_) return;
        if (obstacle) speeds_->give_up(obstacle->what());
        probe.speeds = speeds_->found();
    }

private:
    void enter(Occasion occasion) {
        Site& site =
            site_.emplace(options_, share_.report, require_data_folder(options_), Access::change);
        view_ = begin(site);
        require_known_cards(options_, view_.snapshot.host.cards);
        speeds_.emplace(site);
        calls_for_probe_ = occasion == Occasion::asked ||
                           (!speeds_->unknown_among(view_.snapshot.host.cards).empty() &&
                            Fix{site}.would_measure(view_));
    }

    // Throws if it runs, but is beyond our reach.
    bool is_running() const {
        if (trouble_) {
            if (client::find_client(*options_.data_dir)) throw Error{*trouble_};
            return false;
        }
        if (view_.rpc_failure) throw Error{*view_.rpc_failure};
        return view_.client && view_.client->is_alive();
    }

    template <class Work>
    std::invoke_result_t<Work> on_its_behalf(const Work& work) {
        const os::ActingAs owner{owner_};
        try {
            return work();
        } catch (const Error& error) {
            throw Error(error.failure(),
                        fmt::format("the probe needs the client in {} to pause, but {}",
                                    options_.data_dir->native(), error.what()),
                        error.remedy());
        }
    }

    Share& share_;
    Options options_;
    os::Credentials owner_;
    std::optional<Site> site_;
    View view_;
    std::optional<SpeedBook> speeds_;
    std::optional<Error> trouble_;
    bool calls_for_probe_ = false;
    bool is_prepared_ = false;
};

using Members = std::list<Member>;

// No client is paused until all of them could be.
void await_good_moment(Members& members, const Options& options) {
    report::ProgressLine progress{!options.quiet};
    progress.show("Waiting for every client's tasks to checkpoint");
    os::wait_until([&] { return std::ranges::all_of(members, &Member::is_at_good_moment); },
                   options.wait, Seconds{0.5});
    for (Member& member : members) member.require_good_moment();
}

// NOLINTNEXTLINE(misc-no-recursion): each pause encloses the next
void pause_and_measure(Members& members, Members::iterator next) {
    if (next != members.end()) {
        return next->while_paused([&] { pause_and_measure(members, std::next(next)); });
    }
    SpeedsByFingerprint pool;
    const auto start = std::chrono::steady_clock::now();
    for (Member& member : members) member.measure(pool, start);
}

}  // namespace

std::optional<Error> probe_jointly(std::span<Share> shares, const Findings& unreachable,
                                   Occasion occasion) {
    Members members;
    for (Share& share : shares) members.emplace_back(share, occasion);

    bool is_wanted = false;
    if (std::ranges::any_of(members, &Member::calls_for_probe)) {
        for (Member& member : members) {
            if (member.prepare(occasion) && member.calls_for_probe()) is_wanted = true;
        }
    }
    auto obstacle = failure_of([&] {
        if (!is_wanted) return;
        if (!unreachable.empty()) {
            throw Error(Failure::unavailable,
                        "the probe needs every client to pause, but " + unreachable.front().message,
                        unreachable.front().remedy);
        }
        await_good_moment(members, shares.front().options);
        pause_and_measure(members, members.begin());
    });
    for (Member& member : members) member.hand_over(obstacle);
    return obstacle;
}

}  // namespace retime::commands
