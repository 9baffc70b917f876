"""Writes small programs with CUDA code into a folder, for the fuzzer to start from."""

import subprocess
import sys
from pathlib import Path

from rig.cuda_programs import with_cuda_code

folder = Path(sys.argv[1])
bare = folder / "bare"
subprocess.run(["g++", "-shared", "-nostdlib", "-s", "-x", "c++", "/dev/null", "-o", bare,
                "-Wl,-z,noseparate-code,-z,norelro,-soname,libown.so,--no-as-needed", "-lc"],
               check=True)
(folder / "machine-code").write_bytes(with_cuda_code(bare.read_bytes(), [61, 86]))
(folder / "ptx").write_bytes(with_cuda_code(bare.read_bytes(), [], ptx=[50, 101], ptx_version=88))
(folder / "both").write_bytes(with_cuda_code(bare.read_bytes(), [60], ptx=[75]))
