"""Progress on stderr: a live line on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from agent_audit.records.progress import Progress
from agent_audit.report.plain import printable

_LOG_EVERY_S = 10


class _Log:
    def __init__(self) -> None:
        self._last_shown = time.monotonic()

    def say(self, text: str) -> None:
        click.echo(printable(text), err=True)

    def show(self, activity: str, done: int = 0, total: int = 0) -> None:
        if time.monotonic() - self._last_shown >= _LOG_EVERY_S:
            self._last_shown = time.monotonic()
            self.say(f"{activity}: {done} of {total}" if total else activity)

    def confirm(self, question: str) -> bool:
        return False


class _Live:
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self.bar.add_task("Starting", total=None)

    def say(self, text: str) -> None:
        self.bar.console.print(printable(text), markup=False, highlight=False, emoji=False, soft_wrap=True)

    def show(self, activity: str, done: int = 0, total: int = 0) -> None:
        if total:
            # A finished task would stop the spinner and the clock.
            self.bar.update(self._task, completed=done, total=total + 0.01)
        self.bar.update(
            self._task, description=printable(f"{activity}: {done} of {total}" if total else activity)
        )

    def confirm(self, question: str) -> bool:
        self.bar.stop()
        agreed = is_interactive() and click.confirm(question, err=True)
        self.bar.start()
        return agreed


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


@contextmanager
def open_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Log()
        return
    live = _Live()
    with live.bar:
        yield live
