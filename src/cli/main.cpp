#include "retime/cli/cli.hpp"

int main(int argc, char** argv) {
    return retime::cli::run({argv + (argc > 0 ? 1 : 0), argv + argc});
}
