"""Shows how far a long conversion is."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mo_ext.errors import printable

_DELAY = 0.5  # seconds; quicker work shows nothing
_TICK = 0.1
_WIDTH = 24


class Bar:
    """The current task and its fraction done. A thread redraws it, so that its clock runs on."""

    def __init__(self, on_separate_lines: bool) -> None:
        self._on_separate_lines = on_separate_lines
        self._state = ("starting", 0.0)
        self._start = time.monotonic()

    def __call__(self, task: str, fraction: float) -> None:
        is_news = (task, int(fraction * 10)) != (self._state[0], int(self._state[1] * 10))
        self._state = task, fraction
        if self._on_separate_lines and is_news:
            print(self._line(), file=sys.stderr, flush=True)

    def _line(self) -> str:
        task, fraction = self._state
        filled = "#" * round(_WIDTH * min(fraction, 1))
        return f"[{filled:.<{_WIDTH}}] {time.monotonic() - self._start:5.1f} s  {printable(task)}"

    def redraw_until(self, finished: threading.Event, delay: float) -> None:
        if finished.wait(delay):
            return
        while True:
            print(f"\r{self._line()}\x1b[K", end="", file=sys.stderr, flush=True)
            if finished.wait(_TICK):
                break
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def progress_bar(on_separate_lines: bool) -> Iterator[Bar]:
    """A bar on standard error, which is gone again when the block ends."""
    bar = Bar(on_separate_lines)
    if on_separate_lines:
        yield bar
        return
    finished = threading.Event()
    painter = threading.Thread(target=bar.redraw_until, args=(finished, _DELAY), daemon=True)
    painter.start()
    try:
        yield bar
    finally:
        finished.set()
        painter.join()
