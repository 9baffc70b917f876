#include "probe_programs/program.hpp"

int main(int argc, char** argv) {
    using namespace retime::probe_programs;
    run_program(*make_backend(), argc, argv);
}
