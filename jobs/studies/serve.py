"""bws serve: hosts a study's tasks, and copies finished ones to the workspace."""

import logging
import re
import signal
import socket
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from ...corpus.memes import Corpus
from ...pages.study.app import Site, make_app
from ...results.studies.desk import Desk, Terms
from ...results.studies.store import Progress, Study
from ...results.summary import Summary
from ...storage.errors import InputError, MemetricsError
from ...storage.log import Log
from ...storage.tables import read_text
from ...storage.workspace import json_bytes
from ..run import Run, WorkspaceLike
from .settings import ServeSettings

log = logging.getLogger(__name__)

_COPY_SECONDS = 2.0
_SERVED = "server.json"


@dataclass(frozen=True)
class ServeSummary(Summary):
    study: str
    progress: Progress

    def __str__(self) -> str:
        return f"Stopped. The study {self.study!r} has {self.progress}."


def serve_study(workspace: WorkspaceLike, settings: ServeSettings) -> ServeSummary:
    with Run("bws-serve", workspace, settings) as run, ExitStack() as stack:
        study, consent = Study(run.workspace, settings.study), _consent(settings)
        study.require_real(study.records())
        if not study.tuples:
            raise InputError(f"The study {study.name!r} was made from a file, so it has no tasks to serve.")
        listener = stack.enter_context(_listen(settings))
        run.take_turn(f"serve-{study.name}")
        terms = Terms(settings.invitations, settings.tasks_each, settings.attention_checks, settings.idle_minutes)
        desk = stack.enter_context(closing(Desk(_database(study, settings), study, terms)))
        run.workspace.write(f"{study.folder}/{_SERVED}", json_bytes({"database": str(desk.path)}))
        host, port = listener.getsockname()[:2]
        address = (settings.public_url or f"http://{f'[{host}]' if ':' in host else host}:{port}").rstrip("/")
        site = Site(study, desk, settings.completion_code, consent, address)
        for name, link in site.links().items():
            log.info("%s: %s", name, link)
        # The access log is off because addresses hold keys and participants' ids.
        config = uvicorn.Config(make_app(site), log_level="warning", access_log=False, timeout_graceful_shutdown=5)
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        with suppress(KeyboardInterrupt), _kept_in_step(desk, study):
            log.info("Serving until Ctrl-C. Keep %s: it holds the links, and who is behind each pseudonym.", desk.path)
            uvicorn.Server(config).run([listener])
        desk.copy_finished(study)
        return run.finish(ServeSummary(study.name, study.reread().progress()))


def _database(study: Study, settings: ServeSettings) -> Path:
    """Returns the study's SQLite file. It stays with that, since a new one would end every link that was handed out."""
    key = f"{study.folder}/{_SERVED}"
    if settings.database or not study.workspace.exists(key):
        return Path(settings.database or f"{study.name}.sqlite").resolve()
    if not (path := Path(study.workspace.read_json(key, dict)["database"])).exists():
        raise InputError(
            f"The study was served with {path}, which is not there. Name its new place with --database, "
            "or a new file to start with new links."
        )
    return path


def _consent(settings: ServeSettings) -> list[str]:
    if settings.consent is None:
        log.warning("Annotators see a content warning but no consent text of yours. Give one with --consent FILE.")
        return []
    return re.split(r"\n\s*\n", read_text(settings.consent).strip())


def _listen(settings: ServeSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"Cannot listen on {settings.host}:{settings.port}: {error}. Try another --port.") from None


@contextmanager
def _kept_in_step(desk: Desk, study: Study) -> Iterator[None]:
    stop = threading.Event()
    copier = threading.Thread(target=_keep_in_step, args=(desk, study, stop), daemon=True)
    copier.start()
    try:
        yield
    finally:
        stop.set()
        copier.join()


def _keep_in_step(desk: Desk, study: Study, stop: threading.Event) -> None:
    """Copies answers out, and takes in new rounds, imported answers and removals."""
    was_failing, stocked = False, None
    while not stop.wait(_COPY_SECONDS):
        try:
            copied = desk.copy_finished(study)
            logs = (Log(study.workspace, f"{study.folder}/{part}") for part in ("rounds", "answers"))
            versions = Corpus(study.workspace).version + sum(each.manifest.version for each in logs)
            if stocked is None or versions != stocked + copied:
                desk.stock(study.reread())
            stocked = versions
        except (MemetricsError, OSError, sqlite3.Error) as error:
            if not was_failing:
                log.warning("%s Answers are safe in %s, and will be copied later.", error, desk.path)
            was_failing = True
        else:
            was_failing = False
