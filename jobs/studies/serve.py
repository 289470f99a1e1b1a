"""bws serve: hosts a study's tasks, and copies finished ones to the workspace."""

import logging
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from urllib.parse import urlsplit

from ...corpus.memes import Corpus
from ...pages.study.app import make_app
from ...pages.study.site import Site
from ...results.studies.database import Database
from ...results.studies.desk import Desk
from ...results.studies.store import Progress, Study
from ...results.studies.terms import Terms, write_terms
from ...results.summary import Summary
from ...storage.errors import InputError, MemetricsError
from ...storage.log import Log
from ...storage.tables import read_text
from ..run import Run, WorkspaceLike
from ..serving import address_of, listen, serve, until_stopped
from .settings import ServeSettings

log = logging.getLogger(__name__)

_COPY_SECONDS = 2.0


@dataclass(frozen=True)
class ServeSummary(Summary):
    study: str
    progress: Progress

    def __str__(self) -> str:
        return f"Stopped. The study {self.study!r} has {self.progress}."


def serve_study(workspace: WorkspaceLike, settings: ServeSettings) -> ServeSummary:
    with Run("bws-serve", workspace, settings) as run, ExitStack() as stack:
        study = Study(run.workspace, settings.study)
        study.require_real(study.records())
        if not study.tuples:
            raise InputError(f"The study {study.name!r} was made from a file, so it has no tasks to serve.")
        listener = stack.enter_context(listen(settings.host, settings.port))
        run.take_turn(f"serve-{study.name}")
        terms = _terms(study, settings)
        database = stack.enter_context(closing(Database(Path(terms.database), study.plan.salt)))
        write_terms(run.workspace, study.name, terms)
        desk = Desk(database, study := study.reread(), terms, settings.idle_minutes)
        desk.people.invite(settings.invitations)
        address = (settings.public_url or address_of(listener)).rstrip("/")
        site = Site(study, desk, address, database.owner_token, database.prolific_key)
        app = make_app(site, urlsplit(address).path)
        _announce(site)
        with until_stopped(), _kept_in_step(desk, study):
            log.info(
                "Serving until Ctrl-C. Keep %s: it holds the links, and who is behind each pseudonym.", database.path
            )
            serve(app, listener)
        desk.copy_finished(study)
        return run.finish(ServeSummary(study.name, study.reread().progress()))


def _terms(study: Study, settings: ServeSettings) -> Terms:
    """Returns the terms on which the study was last served, changed by the options that are given now."""
    terms = study.terms or Terms(f"{study.name}.sqlite")
    # A new database would end every link that was handed out.
    if study.terms and not settings.database and not Path(terms.database).exists():
        raise InputError(
            f"The study was served with {terms.database}, which is not there. Name its new place with --database, "
            "or a new file to start with new links."
        )
    given = settings.model_dump(include={field.name for field in fields(Terms)}, exclude_unset=True, exclude_none=True)
    if settings.consent:
        given["consent"] = re.split(r"\n\s*\n", read_text(settings.consent).strip())
    if study.terms is None:  # one that format 1 served would have its finished tasks opened again
        given["min_seconds"] = settings.min_seconds
    given["database"] = str(Path(settings.database or terms.database).resolve())
    return replace(terms, **given)


def _announce(site: Site) -> None:
    terms = site.desk.terms
    if not terms.consent:
        log.warning("Annotators see a content warning but no consent text of yours. Give one with --consent FILE.")
    if terms.min_seconds is None:
        log.warning("This study began with no limit on haste. Give --min-seconds to offer hasty tasks again.")
    kept = {name: getattr(terms, name) for name in ("completion_code", "tasks_each", "attention_checks", "min_seconds")}
    options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in kept.items() if value)
    if options:
        log.info("The study keeps its consent text and these options until others are given: %s", options)
    for name, link in site.links().items():
        log.info("%s: %s", name, link)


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
                log.warning("%s Answers are safe in %s, and will be copied later.", error, desk.terms.database)
            was_failing = True
        else:
            was_failing = False
