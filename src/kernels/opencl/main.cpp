#include "kernels/opencl/opencl_backend.hpp"
#include "kernels/program.hpp"

int main(int argc, char** argv) {
    using namespace retime::kernels;
    run_program(*make_opencl_backend(), argc, argv);
}
