// A BOINC app that sleeps in place of computing.
//
//   --work SECONDS        how long the whole task takes at a slowdown of 1
//   --slowdown A,B,...    by gpu_device_num; 1 for other cards and for the CPU
//   --checkpoint SECONDS  the period; without it, never
//   --checkpoint-once     only the first, as under BOINC's wrapper
//   --no-progress         never tell the client the fraction done
//   --fail-on CARD        end at once on that gpu_device_num, as an app with no code for it does
//   --vbox SECONDS        as vboxwrapper: it obeys vbox_job.xml, and takes this long to save a
//   machine
//   --docker              as docker_wrapper: its work lasts while its container's `conmon` does
//
// It appends "EVENT MONOTONIC_TIME PID CARD FRACTION_DONE" lines to TASK.log in its project's
// folder, which outlives the slot.

#include <boinc/boinc_api.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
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
    std::optional<Seconds> vbox_save_time;
    bool is_docker = false;

    bool is_wrapper() const { return vbox_save_time || is_docker; }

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
        if (word == "--vbox") options.vbox_save_time = Seconds{std::stod(words.at(++i))};
        if (word == "--docker") options.is_docker = true;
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

void store(double done) {
    std::ofstream("checkpoint.new") << done << '\n';
    std::filesystem::rename("checkpoint.new", "checkpoint");
}

// How an app differs from one that leaves a quit to the API and whose checkpoints are real.
struct Habits {
    bool checkpoints_are_real = true;
    std::optional<Seconds> saves_on_quit_after;
};

Habits vbox_habits(Seconds save_time) {
    std::string path;
    boinc_resolve_filename_s("vbox_job.xml", path);
    std::string job;
    std::getline(std::ifstream(path), job, '\0');
    const auto has = [&](const char* tag) { return job.find(tag) != std::string::npos; };
    return {!has("<disable_automatic_checkpoints/>"),
            has("<enable_vm_savestate_usage/>") ? std::optional{save_time} : std::nullopt};
}

// As Podman's does, it leaves our family but not our control group. It ends with the slot's files.
void start_container() {
    if (fork() == 0) {
        setsid();
        if (fork() != 0) _exit(0);
        prctl(PR_SET_NAME, "conmon");
        std::ofstream("container") << getpid() << '\n';
        while (std::filesystem::exists("container")) sleep(1);
        _exit(0);
    }
    wait(nullptr);
}

Habits docker_habits() {
    std::fputs("docker_wrapper 22 starting\n", stderr);
    int container = 0;
    std::ifstream("container") >> container;
    if (container == 0 || kill(container, 0) != 0) {
        std::filesystem::remove("checkpoint");
        start_container();
    }
    return {false, Seconds{0}};
}

// The wrappers see to these themselves, and so hear a quit even while they are suspended.
void obey_client(const Habits& habits, double done, const Log& log) {
    BOINC_STATUS status;
    for (boinc_get_status(&status);
         !status.quit_request && !status.no_heartbeat && !status.abort_request;
         boinc_get_status(&status)) {
        if (!status.suspended) return;
        std::this_thread::sleep_for(tick);
    }
    if (habits.saves_on_quit_after) {
        std::this_thread::sleep_for(*habits.saves_on_quit_after);
        store(done);
        log.record("saved", done);
    }
    std::_Exit(0);
}

void work(const Options& options, int card, const Log& log) {
    const Habits habits = options.vbox_save_time ? vbox_habits(*options.vbox_save_time)
                          : options.is_docker    ? docker_habits()
                                                 : Habits{};
    double done = load_checkpoint();
    log.record("start", done);
    Seconds unsaved{0};
    bool has_saved = done > 0;
    for (auto before = Clock::now(); done < 1;) {
        if (options.is_wrapper()) obey_client(habits, done, log);
        if (options.reports_progress) boinc_fraction_done(done);
        if (unsaved >= options.checkpoint_period && !(options.checkpoints_once && has_saved)) {
            boinc_begin_critical_section();
            if (habits.checkpoints_are_real) store(done);
            boinc_checkpoint_completed();  // Also ends the critical section.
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
    BOINC_OPTIONS api;
    boinc_options_defaults(api);
    api.direct_process_action = !options.is_wrapper();
    if (const int error = boinc_init_options(&api)) return error;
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
