"""A line of progress on standard error."""

import sys
import time

_DELAY = 1.0
_INTERVAL = 0.2
_BAR = 30


class ProgressLine:
    """Shows the latest stage of work that has taken over a second."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._due = self._start + _DELAY
        self._width = 0

    @staticmethod
    def is_watched() -> bool:
        """Whether standard error is a terminal or a notebook, and not a log."""
        return sys.stderr is not None and (sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"))

    def __call__(self, stage: str, done: int, steps: int) -> None:
        now = time.monotonic()
        if now >= self._due:
            self._due, share = now + _INTERVAL, min(done / max(steps, 1), 1)
            self._show(f"{stage:24} [{'#' * round(share * _BAR):{_BAR}}] {share:4.0%} {now - self._start:.0f}s")

    def clear(self) -> None:
        if self._width:
            self._show("", end="\r")

    def _show(self, text: str, end: str = "") -> None:
        print(f"\r{text:{self._width}}", end=end, file=sys.stderr, flush=True)
        self._width = len(text)
