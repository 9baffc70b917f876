// What to keep from running while a restart is waited for.
#pragma once

#include "unsaved_work.hpp"

namespace retime::plan {

// Suspends these tasks, and keeps waiting ones from taking their places.
Hold pause_tasks(const Host& host, std::span<const UnsavedWork> running,
                 std::span<const UnsavedWork* const> to_pause);

// Keeps apps off the cards where their waiting tasks would mostly be aborted. If only GPU tasks
// stand in the way of a restart, it also lets all cards but one fall idle, so that a moment comes.
// It leaves out an app whose tasks might then miss a deadline.
Hold keep_off_cards(const Host& host, const Plan& plan, std::span<const UnsavedWork> running,
                    WallTime now);

// Waiting tasks that are expected to be aborted on some card.
struct Threat {
    std::optional<Seconds> shortest_limit;  // of those that could soon start on such a card
    Seconds unavoidable{};                  // the limits of those that have no safe card
};

Threat threat_to_waiting_tasks(const Host& host, const Plan& plan,
                               std::span<const UnsavedWork> running);

}  // namespace retime::plan
