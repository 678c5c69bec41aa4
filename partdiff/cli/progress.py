"""Shows on stderr what each side is doing."""

from __future__ import annotations

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from partdiff.report.escaping import printable

_QUIET_SECONDS = 15
_Pause = Callable[[], contextlib.AbstractContextManager[None]]


class _Lines:
    """For logs and pipes: silent on a short run, then a line now and then."""

    def __init__(self) -> None:
        self.doing: dict[str, str] = {}
        self.trying: dict[str, str] = {}
        self.started = time.monotonic()

    def status(self) -> str:
        states = "; ".join(f"{side}: {state}" for side, state in sorted(self.doing.copy().items()))
        return printable(f"[{time.monotonic() - self.started:.0f} s] {states or 'starting'}")

    def progress(self, side: str, state: str) -> None:
        if side and state.startswith("trying"):
            self.doing[side] = self.trying[side] = state
        elif side:
            busy = side in self.trying and state != "done"
            self.doing[side] = f"{state} ({self.trying[side]})" if busy else state
        else:
            print(printable(state, keep="\n"), file=sys.stderr)

    def output(self, side: str, printed: str) -> None:
        lines = (printable(f"{side}| {line}", keep="\t") + "\n" for line in printed.splitlines())
        sys.stderr.write("".join(lines))


@contextlib.contextmanager
def showing_progress(
    verbose: bool, on_partitioned: Callable[[Any], None] | None = None
) -> Iterator[dict[str, Any]]:
    """The keywords that connect a run to the display. `on_partitioned` may print."""
    lines = _Lines()
    keywords: dict[str, Any] = {"on_progress": lines.progress}
    if verbose:
        keywords["on_output"] = lines.output
    display = _spinner(lines) if sys.stderr.isatty() else _ticker(lines)
    with _showing_log(lines) if verbose else contextlib.nullcontext(), display as paused:

        def partitioned(report: Any) -> None:
            assert on_partitioned
            with paused():
                on_partitioned(report)

        yield {**keywords, "on_partitioned": partitioned} if on_partitioned else keywords


class _LogLines(logging.Handler):
    def __init__(self, lines: _Lines) -> None:
        super().__init__()
        self._lines = lines

    def emit(self, record: logging.LogRecord) -> None:
        # A spinner replaces sys.stderr while it runs, so the stream is looked up each time.
        seconds = time.monotonic() - self._lines.started
        sys.stderr.write(printable(f"[{seconds:.1f} s] {record.getMessage()}") + "\n")


@contextlib.contextmanager
def _showing_log(lines: _Lines) -> Iterator[None]:
    logger, handler = logging.getLogger("partdiff"), _LogLines(lines)
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextlib.contextmanager
def _spinner(lines: _Lines) -> Iterator[_Pause]:
    from rich.live import Live
    from rich.text import Text

    from partdiff.report.console import open_console

    def line() -> Text:
        return Text(lines.status(), "dim", no_wrap=True, overflow="ellipsis")

    @contextlib.contextmanager
    def paused() -> Iterator[None]:
        live.stop()
        yield
        live.start(refresh=True)

    console = open_console(sys.stderr)
    with Live(console=console, get_renderable=line, transient=True, redirect_stdout=False) as live:
        yield paused


@contextlib.contextmanager
def _ticker(lines: _Lines) -> Iterator[_Pause]:
    finished = threading.Event()

    def tick() -> None:
        while not finished.wait(_QUIET_SECONDS):
            print(lines.status(), file=sys.stderr)

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield contextlib.nullcontext
    finally:
        finished.set()
