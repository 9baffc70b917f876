#include "probe_programs/opencl/opencl_backend.hpp"
#include "probe_programs/program.hpp"

int main(int argc, char** argv) {
    using namespace retime::kernels;
    run_program(*make_opencl_backend(), argc, argv);
}
