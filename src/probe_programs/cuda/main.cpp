#include "probe_programs/cuda/cuda_backend.hpp"
#include "probe_programs/program.hpp"

int main(int argc, char** argv) {
    using namespace retime::kernels;
    run_program(*make_cuda_backend(), argc, argv);
}
