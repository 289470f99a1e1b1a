"""Keeps a job's record current while it runs, and stops the job when somebody cancels it.

A thread does all the writing, so storage that is read-only, full or slow neither fails the work nor holds it up.
"""

import ctypes
import logging
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Self

from ..cluster.progress import listening
from ..results import runs
from ..results.runs import Beat, Record, StageProgress, State, StepProgress
from ..results.summary import Summary
from ..storage.errors import IncompleteError, MemetricsError
from ..storage.workspace import MARKER, Workspace, json_bytes

CANCELLED = "Cancelled. Finished work is kept, and the same job goes on from there."
WORK_LEFT = "Some work is left, and the log says what. The same job may do more."

_LAST_WRITE_SECONDS = 5
_STARTING_SECONDS = 15  # for a driver to import its libraries
_INTERRUPT_AGAIN_SECONDS = 30

_current: ContextVar["Tracker | None"] = ContextVar("tracker", default=None)


class _Cancelled(KeyboardInterrupt):
    """Steps tidy up after it as they do after Ctrl-C."""


class Tracker:
    """Follows the work that is done inside its `with` statement, in that thread.

    With `insist_seconds`, it tries that long to store how the work ended. It suits a job that nobody waits for.
    """

    def __init__(self, workspace: Workspace, job: str, record: Record, insist_seconds: float = 0) -> None:
        self.id = job
        self.record = record
        self._workspace = workspace
        self._insist_seconds = insist_seconds
        self._step: StepProgress | None = None
        self._since = time.monotonic() - record.seconds
        self._has_workspace = False
        self._is_over = False
        self._is_handed_over = False
        self._lock = threading.RLock()
        self._wake = threading.Event()
        self._opened = ExitStack()
        self._keeper = threading.Thread(target=self._keep, args=(threading.get_ident(),), daemon=True)

    @staticmethod
    def current() -> "Tracker | None":
        return _current.get()

    def __enter__(self) -> Self:
        logging.getLogger("memetrics").addHandler(_TO_LOG)
        self._opened.callback(_current.reset, _current.set(self))
        self._opened.enter_context(listening(self._note_progress))
        self._keeper.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            with self._lock:
                self._is_over = True
                if error or not self._is_handed_over:
                    self._end(error)
        finally:  # an interrupt can land here too, and must not leave the thread beating
            self._is_over = True
            self._wake.set()
            self._opened.close()
        if error and self._is_handed_over:
            self._try_to_save()
        self._keeper.join(self._insist_seconds + _LAST_WRITE_SECONDS)
        if isinstance(error, _Cancelled):
            raise IncompleteError(CANCELLED) from None

    def say(self, text: str) -> None:
        """Adds to the log. Only a message's first line has the time, so no text can pass for another message."""
        first, *others = as_text(text).split("\n")
        with self._lock:
            self.record.log += [f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {first}", *(f"    {each}" for each in others)]

    def begin_step(self, place: int) -> None:
        with self._lock:
            self._step = StepProgress(self.record.steps[place].step, "running")
            self.record.steps[place] = self._step
        if self._keeper.is_alive():
            self._wake.set()  # a driver that is started again leaves out the steps that are on record as done

    def end_step(self, summary: Summary) -> None:
        assert self._step is not None
        self.say(str(summary))
        self._step.state = "done" if summary.complete else "failed"

    def add_run(self, run: str) -> None:
        """Notes that the current step has a record of its own."""
        if self._step:
            self._step.runs.append(run)
        if not self._has_workspace:  # the step has just made it
            self._wake.set()

    def hand_over(self) -> None:
        """Stops writing, and leaves the record open for a driver that is about to start."""
        with self._lock:
            self._is_over = True
            self._is_handed_over = True
            self.record.note = "Starting."
        self._wake.set()
        self._keeper.join()
        self._save(grace=_STARTING_SECONDS)

    def _note_progress(self, stage: str, done: int, total: int, seconds: float) -> None:
        rate = done / max(seconds, 1e-6)
        left = round(max(0, total - done) / rate, 1) if done else None
        with self._lock:
            if self._step:
                self._step.stages[stage] = StageProgress(done, total, round(seconds, 3), round(rate, 3), left)

    def _end(self, error: BaseException | None) -> None:
        record = self.record
        state, record.error = outcome_of(error)
        if error:
            record.note = None
            is_bug = not isinstance(error, MemetricsError | KeyboardInterrupt)
            self.say("".join(traceback.format_exception(error)).rstrip() if is_bug else f"Error: {record.error}")
        if self._step and self._step.state == "running":
            self._step.state = state
        if not error and any(step.state != "done" for step in record.steps):
            state = "failed"
            record.note = record.note or WORK_LEFT
        record.state = state

    def _keep(self, thread: int) -> None:
        interrupt_at = 0.0
        while not self._is_over:
            self._try_to_save()
            self._wake.wait(Beat.now().term / runs.BEATS_PER_TERM)
            self._wake.clear()
            if not self._is_over and time.monotonic() > interrupt_at and self._is_cancelled():
                interrupt_at = time.monotonic() + _INTERRUPT_AGAIN_SECONDS  # a library may swallow the first
                with self._lock:
                    if not self._is_over:
                        _raise_in(thread, _Cancelled)
        deadline = time.monotonic() + self._insist_seconds
        while not (self._is_handed_over or self._try_to_save()) and time.monotonic() < deadline:
            time.sleep(1)

    def _is_cancelled(self) -> bool:
        with suppress(MemetricsError, OSError):
            return runs.is_cancelled(self._workspace, self.id)
        return False

    def _try_to_save(self) -> bool:
        with suppress(MemetricsError, OSError):
            # A job's first step may be what makes the workspace, and a record must not make a folder before that.
            self._has_workspace = self._has_workspace or self._workspace.exists(MARKER)
            if self._has_workspace:
                self._save()
                return True
        return False

    def _save(self, grace: float = 0) -> None:
        record = self.record
        while len(record.log) >= runs.PAGE_LINES:
            page = json_bytes(record.log[: runs.PAGE_LINES])
            self._workspace.write(runs.page_key(self.id, record.log_pages), page)
            with self._lock:
                del record.log[: runs.PAGE_LINES]
                record.log_pages += 1
        with self._lock:
            record.beat = Beat.now(grace)
            record.seconds = round(time.monotonic() - self._since, 3)
            data = record.as_bytes()
        self._workspace.write(runs.record_key(self.id), data)


def outcome_of(error: BaseException | None) -> tuple[State, str | None]:
    """Returns the state in which this error, or none, leaves a run, and its message."""
    if error is None:
        return "done", None
    if isinstance(error, KeyboardInterrupt):
        return "cancelled", CANCELLED
    return "failed", str(error) or type(error).__name__


def as_text(text: str) -> str:
    """Spells out whatever a terminal would act on, except for the ends of lines."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


def _raise_in(thread: int, error: type[BaseException]) -> None:
    """Interrupts a thread. A signal would reach only the main one, and is ignored by a command in the background."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error))


class _ToLog(logging.Handler):
    """Gives each message to the job of the thread that logs it."""

    def emit(self, record: logging.LogRecord) -> None:
        tracker = _current.get()
        if tracker:
            tracker.say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())
        # Python prints warnings for a program that has no handlers, and this one must not end that.
        ours = logging.getLogger("memetrics")
        fallback = logging.lastResort
        is_alone = ours.handlers == [self] and not (ours.propagate and logging.root.handlers)
        if is_alone and fallback and record.levelno >= fallback.level:
            fallback.handle(record)


_TO_LOG = _ToLog()
