"""Waiting for a condition, in place of sleeping for a guessed time."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it can allow for a very busy machine.
TIMEOUT = 120.0


def wait_until(condition: Callable[[], T | None], what: str = "", timeout: float = TIMEOUT) -> T:
    """Returns the first true value of `condition`.

    It waits on while a client is not listening, or is replacing its state file.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            if value := condition():
                return value
            last_seen = repr(value)
        except (ConnectionError, FileNotFoundError) as error:
            last_seen = repr(error)
        if time.monotonic() > deadline:
            what = what or inspect.getsource(condition).strip()
            raise AssertionError(f"waited {timeout:g} s for {what}; last saw {last_seen}")
        time.sleep(0.1)
