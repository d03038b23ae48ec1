"""Watches a task in a worker process: for a crash, for its timeout, and for what numba compiles."""

import faulthandler
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from numba.core import event


@contextmanager
def compilations() -> Iterator[list[object]]:
    """A list that is not empty once numba has compiled something in this block."""
    with event.install_recorder("numba:compile") as recorder:
        yield recorder.buffer


@contextmanager
def watched(timeout: float | None, traceback_file: Path) -> Iterator[None]:
    """If this block crashes or times out, the process ends and the file says where it was."""
    with traceback_file.open("w") as file:
        faulthandler.enable(file, all_threads=False)
        timer = _Timeout(timeout, file)
        try:
            with (
                event.install_listener("numba:compiler_lock", timer),
                event.install_listener("numba:llvm_lock", timer),  # which our kernels take too
            ):
                timer.resume()
                yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            faulthandler.disable()
    traceback_file.unlink()


class _Timeout(event.Listener):
    """Ends the process when the time is up. Its clock stops while code is compiled.

    It needs no interpreter lock, so it also ends a method that is stuck in compiled code.
    """

    def __init__(self, seconds: float | None, file: TextIO) -> None:
        self._left, self._file = seconds, file
        self._depth = 0  # of compilations within compilations
        self._since = 0.0

    def resume(self) -> None:
        self._since = time.monotonic()
        if self._left is not None:
            left = min(max(self._left, 1e-3), 1e8)
            faulthandler.dump_traceback_later(left, exit=True, file=self._file)

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1 and self._left is not None:
            faulthandler.cancel_dump_traceback_later()
            self._left -= time.monotonic() - self._since

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.resume()
