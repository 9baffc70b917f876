"""Stand-in cards, and the environment that makes the stand-in drivers present them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

PCI_VENDOR_IDS = {"amd": 0x1002, "intel": 0x8086}


@dataclass(frozen=True)
class CudaCard:
    """An NVIDIA card that the client sees, but that no probe can measure."""

    name: str
    slowdown: float = 1  # how many times Task.work the science app takes on it
    capability: tuple[int, int] = (2, 1)
    multiprocessors: int = 7
    clock_mhz: int = 1350
    memory_mib: int = 1024
    pci: tuple[int, int, int] | None = None  # domain, bus, device; by default bus is number + 1

    vendor = "nvidia"

    def entry(self, number: int) -> str:
        fields = (*self.capability, self.multiprocessors, self.clock_mhz, self.memory_mib,
                  *(self.pci or (0, number + 1, 0)), self.name)
        return " ".join(map(str, fields))


@dataclass(frozen=True)
class OpenClCard:
    """PoCL's CPU device posing as an "amd" or "intel" card. Kernels really run on it."""

    vendor: str
    name: str
    slowdown: float = 1  # applies to the science app and to timed kernels
    compute_units: int = 2
    clock_mhz: int = 200
    memory_mib: int = 512

    def entry(self) -> str:
        fields = (PCI_VENDOR_IDS[self.vendor], self.compute_units, self.clock_mhz,
                  self.memory_mib, self.slowdown, self.name)
        return " ".join(map(str, fields))


Card = CudaCard | OpenClCard

GTX_460 = CudaCard("GeForce GTX 460")
GT_430 = CudaCard("GeForce GT 430", slowdown=7, multiprocessors=2, clock_mhz=1400)
GTX_1070_TI = CudaCard("GeForce GTX 1070 Ti", capability=(6, 1), multiprocessors=19)
P100 = CudaCard("Tesla P100-PCIE-16GB", capability=(6, 0), multiprocessors=56)
V100 = CudaCard("Tesla V100-PCIE-16GB", capability=(7, 0), multiprocessors=80)
RTX_2080_TI = CudaCard("GeForce RTX 2080 Ti", capability=(7, 5), multiprocessors=68)


def driver_environment(cards: Sequence[Card], drivers: Path) -> dict[str, str]:
    """Variables under which a program sees these cards, and none of the machine's own."""
    cuda = [card for card in cards if isinstance(card, CudaCard)]
    opencl = [card for card in cards if isinstance(card, OpenClCard)]
    return {
        "LD_LIBRARY_PATH": str(drivers),
        "RIG_CUDA_CARDS": ";".join(card.entry(number) for number, card in enumerate(cuda)),
        "RIG_OPENCL_CARDS": ";".join(card.entry() for card in opencl),
        # A folder without .icd files means no OpenCL, which saves loading PoCL.
        "OCL_ICD_VENDORS": str(drivers / "librig_opencl.so" if opencl else drivers),
        "POCL_DEVICES": " ".join("pthread" for _ in opencl),
    }
