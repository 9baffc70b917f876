#include "kernels/cuda/cuda_backend.hpp"
#include "kernels/program.hpp"

int main(int argc, char** argv) {
    using namespace retime::kernels;
    run_program(*make_cuda_backend(), argc, argv);
}
