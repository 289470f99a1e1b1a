"""bws serve: hosts a study's tasks, and copies finished ones to the workspace."""

import logging
import re
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields, replace
from pathlib import Path
from urllib.parse import urlsplit

from ...pages.study.app import make_app
from ...pages.study.memes import Memes
from ...pages.study.site import Site
from ...results.studies.database import Database
from ...results.studies.desk import Desk
from ...results.studies.look import fix_look
from ...results.studies.store import Progress, Study
from ...results.studies.terms import Terms, write_terms
from ...results.summary import Summary
from ...storage.errors import InputError
from ...storage.tables import read_text
from ..run import Run, WorkspaceLike
from ..serving import address_of, listen, serve, until_stopped
from .settings import ServeSettings
from .syncing import Syncer

log = logging.getLogger(__name__)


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
        fix_look(study)
        write_terms(run.workspace, study.name, terms)
        study = study.reread()
        desk = Desk(database, study, terms, settings.idle_minutes)
        desk.people.invite(settings.invitations)
        address = (settings.public_url or address_of(listener)).rstrip("/")
        site = Site(study, Memes(study), desk, address, database.owner_token, database.prolific_key)
        app = make_app(site, urlsplit(address).path)
        _announce(site)
        syncer = Syncer(site, database)
        with until_stopped(), syncer.running():
            log.info(
                "Serving until Ctrl-C. Keep %s: it holds the links, and who is behind each pseudonym.", database.path
            )
            serve(app, listener)
        syncer.copy_answers()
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
    if study.terms is None:  # for one under way, the default would open finished tasks again
        given["min_seconds"] = settings.min_seconds
    given["database"] = str(Path(settings.database or terms.database).resolve())
    return replace(terms, **given)


def _announce(site: Site) -> None:
    terms = site.desk.terms
    if not terms.consent:
        log.warning("Annotators see a content warning but no consent text of yours. Give one with --consent FILE.")
    if terms.min_seconds is None:
        log.warning("No minimum answer time is set. Give --min-seconds to offer hasty tasks again.")
    kept = {name: getattr(terms, name) for name in ("completion_code", "tasks_each", "attention_checks", "min_seconds")}
    options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in kept.items() if value)
    if options:
        log.info("The study keeps its consent text and these options until others are given: %s", options)
    for name, link in site.links().items():
        log.info("%s: %s", name, link)
