"""Ctrl-C. The first lets the command tidy up, the second ends it at once, and neither prints a traceback."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = "Interrupted. Finished work is kept, and the same command goes on from there."


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as a shell arranges for a command in the background
        yield
        return
    signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    except KeyboardInterrupt:
        _quit()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # the outcome is printed, and only Python's own shutdown is left


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGINT, _quit)
    # The interrupt can land anywhere. Libraries then log it, turn it into another error, or have it dropped.
    logging.disable()
    threading.excepthook = lambda _: None
    sys.excepthook = sys.unraisablehook = _quit
    raise KeyboardInterrupt


def _quit(*_: object) -> None:
    os.write(2, f"Error: {INTERRUPTED}\n".encode())
    os._exit(1)
