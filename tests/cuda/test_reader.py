"""The binary reader against cuobjdump, on programs that nvcc 12 and 13 build here."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from rig import programs
from rig.cuda_programs import with_cuda_code

DRIVER = 13000
ALL = [50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120]  # show-gpu-code's cards

SOURCES = {
    "kernel.cu": "__global__ void NAME(float* p) { *p *= 2; }\n"
                 "void LAUNCH() { NAME<<<1, 1>>>(nullptr); }\n",
    "main.cpp": "void launch();\nint main() { launch(); }\n",
    "idle.cpp": "void launch() {}\n",
    "loader.cpp": 'extern "C" int cuModuleLoad(void*, const char*);\n'
                  'int load() { return cuModuleLoad(nullptr, "x"); }\n',
    "opener.cpp": '#include <dlfcn.h>\nvoid* compiler = dlopen("libnvrtc.so", RTLD_NOW);\n',
}


@dataclass(frozen=True)
class Toolkit:
    major: int
    prefix: Path
    folder: Path

    def run(self, *command) -> str:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def nvcc(self, output: str, *arguments: str) -> str:
        self.run(self.prefix / "bin/nvcc", f"-L{self.prefix}/lib", "-o", output, *arguments)
        return output

    def compile(self, name: str, *options: str, launch: str = "launch") -> str:
        return self.nvcc(f"{name}.o", "-c", "kernel.cu", f"-DNAME={name}", f"-DLAUNCH={launch}",
                         "-Xcompiler=-fPIC", *options)

    def listed_by_cuobjdump(self, program: str) -> set[str]:
        """The images that hold a kernel, in the notation of show-gpu-code."""
        dump = self.run(self.prefix / "bin/cuobjdump", "--dump-ptx", "--dump-elf-symbols", program)
        images = set()
        for entry in dump.split("Fatbin ")[1:]:
            form, target, major, minor = re.match(
                r"(\w+) code:\n=+\narch = sm_(\w+)\ncode version = \[(\d+),(\d+)]", entry).groups()
            if "STO_ENTRY" in entry or ".entry" in entry:
                images.add(f"{form}:{target}" + (f":{major}{minor}" if form == "ptx" else ""))
        return images

    def check(self, program: str, *others, runs, unknown=(), modules=1, driver=DRIVER) -> str:
        """On the cards that are not listed, the app must be found unable to run."""
        shown = self.run(programs.BUILD / "rig/show-gpu-code", str(driver), program, *others)
        found = [line.split()[1:] for line in shown.splitlines() if line.startswith("module")]
        assert len(found) == modules, shown
        if modules:
            assert {image for each in found for image in each} == self.listed_by_cuobjdump(program)
        cards = {int(card): fit for card, fit in re.findall(r"^card (\d+) (\S+)", shown, re.M)}
        assert cards == {card: "runs" if card in runs else "unknown" if card in unknown
                         else "cannot-run" for card in ALL}, shown
        return shown


def from_(lowest: int) -> list[int]:
    return [card for card in ALL if card >= lowest]


def code(target, *forms: str) -> str:
    return f"-gencode=arch=compute_{target},code=[{','.join(f'{f}_{target}' for f in forms)}]"


@pytest.fixture(scope="module", params=[12, 13], ids="cuda{}".format)
def cuda(request, tmp_path_factory):
    # This only prints the prefix: the tests have no network, so the toolkit must be there.
    prefix = subprocess.check_output(
        [programs.REPOSITORY / "scripts/fetch-cuda", str(request.param)], text=True)
    toolkit = Toolkit(request.param, Path(prefix.rstrip("\n")), tmp_path_factory.mktemp("nvcc"))
    for name, text in SOURCES.items():
        (toolkit.folder / name).write_text(text)
    toolkit.run("g++", "-c", "main.cpp", "idle.cpp", "loader.cpp", "opener.cpp")
    return toolkit


@pytest.fixture(scope="module")
def gappy(cuda):
    """An object with machine code only, and the cards that it suits."""
    oldest = {12: 61, 13: 80}[cuda.major]
    suits = {12: [61, 86, 89, 120], 13: [80, 86, 89, 120]}[cuda.major]
    return cuda.compile("gappy", *(code(each, "sm") for each in (oldest, 86, 120))), suits


@pytest.fixture(scope="module")
def portable(cuda):
    return cuda.compile("portable", code(75, "compute"), launch="launch_more")


def test_the_container_that_the_link_adds_is_not_believed(cuda, gappy):
    kernels, suits = gappy
    cuda.check(cuda.nvcc("linked", "main.o", kernels, "-arch=sm_75", "-Xlinker=-E"), runs=suits)


def test_a_stripped_program_linked_by_gcc_with_a_bundled_runtime(cuda, gappy):
    kernels, suits = gappy
    runtime = cuda.prefix / f"lib/libcudart.so.{cuda.major}"
    cuda.run("g++", "-s", "-o", "by-gcc", "main.o", kernels, runtime)
    cuda.check("by-gcc", runtime, "main.cpp", runs=suits)


def test_kernels_in_a_shared_library(cuda, gappy):
    kernels, suits = gappy
    library = cuda.nvcc("libkernels.so", "-shared", kernels)
    cuda.run("g++", "-o", "thin", "main.o", "-L.", "-lkernels")
    cuda.check(library, runs=suits)
    cuda.check("thin", library, runs=suits, modules=0)


def test_ptx_alone_needs_a_driver_that_knows_it(cuda, portable):
    program = cuda.nvcc("portable", "main.o", "idle.o", portable)
    release = {12: 12090, 13: 13000}[cuda.major]
    cuda.check(program, runs=from_(75), driver=release)
    cuda.check(program, runs=[], driver={12: 12080, 13: 12090}[cuda.major])


def test_modules_for_different_cards(cuda, gappy, portable):
    kernels, suits = gappy
    both, either = set(suits) & set(from_(75)), set(suits) | set(from_(75))
    cuda.check(cuda.nvcc("mixed", "main.o", kernels, portable), modules=2, runs=both,
               unknown=either)


def test_compressed(cuda):
    packed = "-Xfatbin=-compress-all"
    kernels = cuda.compile("packed", code(86, "sm"), code(90, "sm"), packed)
    cuda.check(cuda.nvcc("packed", "main.o", kernels, "-arch=all-major", packed),
               runs=[86, 89, 90])


def test_relocatable_device_code_loses_its_ptx_in_the_link(cuda):
    kernels = cuda.compile("apart", "-rdc=true", "-arch=sm_80")
    cuda.check(cuda.nvcc("apart", "main.o", kernels, "-arch=sm_80"), runs=[80, 86, 89])


def test_targets_for_one_card_and_for_a_family(cuda):
    kernels = cuda.compile("narrow", code("90a", "sm", "compute"), code("100f", "sm", "compute"))
    cuda.check(cuda.nvcc("narrow", "main.o", kernels), runs=[90, 100, 103])


def test_a_program_without_kernels_is_not_accused(cuda):
    cuda.check(cuda.nvcc("idle", "main.o", "idle.o"), modules=0, runs=[], unknown=ALL)


@pytest.mark.parametrize("means", ["loader.o", "opener.o"])
def test_code_that_is_loaded_at_run_time(cuda, gappy, means):
    kernels, _ = gappy
    program = cuda.nvcc("loads", "main.o", means, kernels, f"-L{cuda.prefix}/lib/stubs", "-lcuda")
    assert "loads can compile or load kernels" in cuda.check(program, runs=[], unknown=ALL)


@pytest.mark.parametrize("form", ["ptx", "cubin", "fatbin"])
def test_loose_code_is_known_under_any_name(cuda, form):
    loose = cuda.nvcc(f"{form}.dat", f"-{form}", "kernel.cu", "-arch=sm_75")
    assert f"kernels in {loose}" in cuda.check(loose, modules=0, runs=[], unknown=ALL)


def test_the_rigs_imitation_runs_and_reads_as_asked(cuda):
    program = cuda.folder / "imitation"
    program.write_bytes(with_cuda_code(Path("/bin/echo").read_bytes(), [61, 75], ptx=[86]))
    program.chmod(0o755)
    assert cuda.run(program, "alive") == "alive\n"
    shown = cuda.run(programs.BUILD / "rig/show-gpu-code", "9010", program)
    assert re.findall("^module (.*)", shown, re.M) == ["elf:61 elf:75 ptx:86:61"]
