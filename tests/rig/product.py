"""Runs boinc-retime, always on the data folder of a test's host."""

from collections.abc import Mapping, Sequence

from . import programs
from .command import Command, Outcome
from .host import Host


class Retime:
    def __call__(self, host: Host, command: str, *options: object, prefix: Sequence[object] = (),
                 env: Mapping[str, str] = {}, as_owner: bool = False) -> Outcome:
        return self.start(host, command, *options, prefix=prefix, env=env,
                          as_owner=as_owner).finish()

    def start(self, host: Host, command: str, *options: object, prefix: Sequence[object] = (),
              env: Mapping[str, str] = {}, as_owner: bool = False) -> Command:
        """It sees the host's cards, and works in the host's folder so that it ends with it."""
        program = (programs.product() if host.uid is None
                   else programs.product_for_anyone(host.root / "product"))
        return Command([program, command, "--data-dir", host.folder, *options], launcher=prefix,
                       cwd=host.root, env={**host.environment, **programs.UNCONFIGURED, **env},
                       **(host.credentials if as_owner else {}))
