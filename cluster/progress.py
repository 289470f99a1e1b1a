"""Progress: a bar in a terminal, a line now and then in a log, and numbers for whoever listens."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger(__name__)

_LINE_SECONDS = 15

Listener = Callable[[str, int, int, float], None]
"""Takes a bar's label, the amount done, the total, and the seconds so far."""
_listener: ContextVar[Listener] = ContextVar("listener", default=lambda *_: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Tells the listener of each move of the bars that this thread opens."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of finished work."""
    console = Console(stderr=True)
    is_live = console.is_terminal or console.is_jupyter
    started = last_line = time.monotonic()
    done = 0
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[pace]}"),
        console=console,
        disable=not is_live,
        redirect_stdout=False,
    )
    task = bar.add_task(label, total=total, pace=f"0/{total:,}")
    tell = _listener.get()
    tell(label, 0, total, 0)

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        now = time.monotonic()
        pace = describe_pace(done, total, now - started)
        bar.update(task, completed=done, pace=pace)
        tell(label, done, total, now - started)
        if not is_live and (done >= total or now - last_line >= _LINE_SECONDS):
            last_line = now
            log.info("%s: %s", label, pace)

    with bar:
        yield advance


def describe_pace(done: int, total: int, seconds: float) -> str:
    rate = done / max(seconds, 1e-6)
    if done >= total or not done:
        return f"{done:,}/{total:,}, {rate:,.1f}/s, took {timedelta(seconds=round(seconds))}"
    return f"{done:,}/{total:,}, {rate:,.1f}/s, {timedelta(seconds=round((total - done) / rate))} left"
