#include "probe_programs/cuda/cuda_backend.hpp"

#include <string_view>

#include "probe_programs/cuda/cuda_card.hpp"
#include "probe_programs/cuda/runtime.hpp"

namespace retime::kernels {
namespace {

// As nvidia-smi writes it.
std::string uuid_text(const cudaUUID_t& uuid) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text = "GPU";
    for (int position = 0; position < 16; ++position) {
        if (position == 0 || (position >= 4 && position <= 10 && position % 2 == 0)) text += '-';
        const auto byte = static_cast<unsigned char>(uuid.bytes[position]);
        text += digits[byte / 16];
        text += digits[byte % 16];
    }
    return text;
}

class CudaBackend final : public Backend {
public:
    std::string name() const override { return "cuda"; }

    std::vector<Device> devices() override {
        int count = 0;
        check(cudaGetDeviceCount(&count), "count the cards");
        std::vector<Device> found;
        for (int ordinal = 0; ordinal < count; ++ordinal) {
            cudaDeviceProp card{};
            if (cudaGetDeviceProperties(&card, ordinal) != cudaSuccess) continue;
            found.push_back({
                .index = static_cast<unsigned>(ordinal),
                .name = card.name,
                .vendor = "nvidia",
                .kind = "gpu",
                .platform = "CUDA",
                .driver = driver_level(),
                .pci = pci_address(card.pciDomainID, card.pciBusID, card.pciDeviceID),
                .uuid = uuid_text(card.uuid),
                .memory_bytes = card.totalGlobalMem,
            });
        }
        return found;
    }

    std::unique_ptr<Card> open(unsigned index) override {
        return open_cuda_card(static_cast<int>(index));
    }
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend() {
    return std::make_unique<CudaBackend>();
}

}  // namespace retime::kernels
