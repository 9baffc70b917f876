#include "retime/cli/cli.hpp"
#include "retime/client/systemd_run.hpp"

int main(int argc, char** argv) {
    if (argc == 2 && argv[1] == retime::client::systemd_run_flag) {
        return retime::client::serve_systemd_run();
    }
    return retime::cli::run({argv + (argc > 0 ? 1 : 0), argv + argc});
}
