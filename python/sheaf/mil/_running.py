"""What every job has: its options, its device, its progress and its notices."""

import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from sheaf import _mil

Options = TypeVar("Options")
Progress = bool | Callable[[str, float], None] | None


class Notice(UserWarning):
    """Something that was assumed or passed over, as the program says it on the terminal."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        """A name that programs can rely on, such as `missing_values`."""


def filled(options: Options, **values: Any) -> Options:
    """Sets each value but None, which leaves the library's default."""
    for name, value in values.items():
        try:
            if value is not None:
                setattr(options, name, value)
        except TypeError:
            raise ValueError(f"{name} cannot be {value!r}") from None
    return options


def gpu_of(device: Any) -> int | None:
    """The number of a GPU, -1 for the CPU, or None if the library is to choose."""
    named = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(device))
    if named is None:
        raise ValueError(f'the device is {device!r}, not "auto", "cpu", "cuda" or such as "cuda:1"')
    return None if named[0] == "auto" else -1 if named[0] == "cpu" else int(named[1] or 0)


class _Bar:
    """A line on stderr that is written over, as terminals and notebooks both allow."""

    def __init__(self, delay: float) -> None:
        self._due = time.monotonic() + delay
        self._width = 0

    def __call__(self, stage: str, share: float) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + 0.2
            self._write(f"{stage} [{'#' * int(30 * share):.<30}] {share:.0%}")

    def _write(self, line: str, end: str = "") -> None:
        print(f"\r{line:{self._width}}", end=end, file=sys.stderr, flush=True)
        self._width = len(line)

    def clear(self) -> None:
        if self._width:
            self._write("", "\r")


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _callers_level() -> int:
    """The stacklevel of the first caller outside this package, for `running`."""
    frame: FrameType | None = sys._getframe(3)
    level = 3
    while frame is not None and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    return level


@contextmanager
def running(
    gpu: int | None = None,
    memory: int | None = None,
    progress: Progress = None,
    unsaid: tuple[str, ...] = (),
) -> Iterator[_mil.Run]:
    """Gives what a job takes, and then warns of its notices but for the `unsaid` kinds."""
    bar = _Bar(0 if progress else 1)
    draws = _is_watched() if progress is None else progress
    run = _mil.Run(gpu, memory, progress if callable(progress) else bar if draws else None)
    try:
        yield run
    finally:
        bar.clear()
    for notice in run.notices:
        if notice.kind not in unsaid:
            warnings.warn(Notice(notice.message, notice.kind), stacklevel=_callers_level())
