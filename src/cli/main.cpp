#include "retime/cli/cli.hpp"
#include "retime/os/errand.hpp"

int main(int argc, char** argv) {
    if (argc == 2 && argv[1] == retime::os::errand_flag) return retime::os::run_errand();
    return retime::cli::run({argv + (argc > 0 ? 1 : 0), argv + argc});
}
