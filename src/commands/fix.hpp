// The main job, which `watch` does too.
#pragma once

#include "speed_book.hpp"
#include "transaction.hpp"

namespace retime::commands {

class Fix : public Job {
public:
    explicit Fix(Site& site);

    // Samples the running tasks, then corrects what needs it.
    void run(View view);

    // Whether there is reason enough to pause other clients for any card that is not yet known.
    bool would_measure(const View& view);

    Plan plan(const boinc::DataDirFiles& snapshot) override;
    bool justifies_restart(const Plan& plan) override;
    bool needs_idle_cards(const View& view) override;
    void use_idle_cards() override;

protected:
    Site& site_;

private:
    SpeedBook speeds_;
    EditHistory edit_history_;
};

}  // namespace retime::commands
