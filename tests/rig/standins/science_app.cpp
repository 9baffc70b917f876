// A BOINC app that sleeps in place of computing.
//
//   --work SECONDS        how long the whole task takes at a slowdown of 1
//   --slowdown A,B,...    by gpu_device_num; 1 for other cards and for the CPU
//   --checkpoint SECONDS  the period; without it, never
//   --checkpoint-once     only the first, as under BOINC's wrapper
//   --no-progress         never tell the client the fraction done
//   --fail-on CARD        end at once on that gpu_device_num, as an app with no code for it does
//
// It appends "EVENT MONOTONIC_TIME PID CARD FRACTION_DONE" lines to TASK.log in its project's
// folder, which outlives the slot.

#include <boinc/boinc_api.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::chrono::milliseconds tick{20};
constexpr int no_card = -1;

struct Options {
    Seconds work{1};
    std::vector<double> slowdowns;
    Seconds checkpoint_period = Seconds::max();
    bool checkpoints_once = false;
    bool reports_progress = true;
    std::optional<int> failing_card;

    Seconds work_on(int card) const {
        return card >= 0 && card < std::ssize(slowdowns) ? work * slowdowns[card] : work;
    }
};

std::vector<double> parse_list(const std::string& text) {
    std::vector<double> numbers;
    std::istringstream in(text);
    for (std::string item; std::getline(in, item, ',');) numbers.push_back(std::stod(item));
    return numbers;
}

// Unknown words are skipped: the client adds its own, and tests add awkward ones.
Options parse_options(const std::vector<std::string>& words) {
    Options options;
    for (size_t i = 0; i < words.size(); ++i) {
        const std::string& word = words[i];
        if (word == "--work") options.work = Seconds{std::stod(words.at(++i))};
        if (word == "--slowdown") options.slowdowns = parse_list(words.at(++i));
        if (word == "--checkpoint") options.checkpoint_period = Seconds{std::stod(words.at(++i))};
        if (word == "--checkpoint-once") options.checkpoints_once = true;
        if (word == "--no-progress") options.reports_progress = false;
        if (word == "--fail-on") options.failing_card = std::stoi(words.at(++i));
    }
    return options;
}

class Log {
public:
    Log(const std::string& path, int card)
        : file_(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644)), card_(card) {}

    // In one write, because the API may end the process at any moment, from another thread.
    void record(const char* event, double done) const {
        const Seconds now = Clock::now().time_since_epoch();
        char line[128];
        const int length = std::snprintf(line, sizeof line, "%s %.3f %d %d %.6f\n", event,
                                         now.count(), getpid(), card_, done);
        if (write(file_, line, length) != length) std::abort();
    }

private:
    int file_;
    int card_;
};

double load_checkpoint() {
    double done = 0;
    std::ifstream("checkpoint") >> done;
    return done;
}

void save_checkpoint(double done) {
    boinc_begin_critical_section();
    std::ofstream("checkpoint.new") << done << '\n';
    std::filesystem::rename("checkpoint.new", "checkpoint");
    boinc_checkpoint_completed();  // Also ends the critical section.
}

void work(const Options& options, int card, const Log& log) {
    double done = load_checkpoint();
    log.record("start", done);
    Seconds unsaved{0};
    bool has_saved = done > 0;
    for (auto before = Clock::now(); done < 1;) {
        if (options.reports_progress) boinc_fraction_done(done);
        if (unsaved >= options.checkpoint_period && !(options.checkpoints_once && has_saved)) {
            save_checkpoint(done);
            log.record("checkpoint", done);
            unsaved = {};
            has_saved = true;
        }
        std::this_thread::sleep_for(tick);
        // A long gap means that the client had us suspended, which is not work.
        const auto now = Clock::now();
        const Seconds step = std::min<Seconds>(now - before, 10 * tick);
        before = now;
        unsaved += step;
        done = std::min(1.0, done + step / options.work_on(card));
        log.record("alive", done);
    }
    log.record("finish", done);
}

}  // namespace

int main(int argc, char** argv) try {
    const Options options = parse_options({argv + 1, argv + argc});
    if (const int error = boinc_init()) return error;
    APP_INIT_DATA task;
    boinc_get_init_data(task);
    const int card = task.gpu_type[0] != '\0' ? task.gpu_device_num : no_card;
    if (card == options.failing_card) {
        std::fputs("CUDA error 209: no kernel image is available for execution on the device\n",
                   stderr);
        return boinc_finish(209);
    }
    work(options, card, Log(std::string(task.project_dir) + "/" + task.result_name + ".log", card));
    return boinc_finish(0);
} catch (const std::exception& error) {
    std::fprintf(stderr, "science-app: %s\n", error.what());
    return 1;
}
