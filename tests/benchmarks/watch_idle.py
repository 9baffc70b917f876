#!/usr/bin/python3
"""What `watch` costs while it idles beside a real client with 1,000 tasks queued."""

import argparse
import contextlib
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from rig import Host, HostDescription, Project, Task, network, processes  # noqa: E402
from rig.checks import SPEEDS  # noqa: E402
from rig.product import Retime  # noqa: E402


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=360)
    seconds = parser.parse_args().seconds
    network.isolate()
    tasks = [Task(f"task{n}", estimate=3600, limit=36000, checkpoint=60,
                  elapsed=600 if n < 2 else 0, progress=0.2 if n < 2 else 0) for n in range(1000)]
    with contextlib.ExitStack() as cleanup:
        host = Host(HostDescription([Project("alpha", tasks)]), cleanup)
        host.start()
        host.wait_until_running("task0", "task1")
        client = host.pid()
        pid = Retime().start(host, "watch", *SPEEDS).process.pid
        time.sleep(seconds)
        assert host.pid() == client, "it was meant to idle"
        print(f"{100 * cpu_seconds(pid) / seconds:.3f}% of a core over {seconds:g} s; "
              f"peak memory {int(processes.status(pid)['VmHWM'].split()[0]) / 1024:.1f} MiB")


if __name__ == "__main__":
    main()
