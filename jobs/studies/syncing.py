"""Keeps a running study and its workspace in step: answers go out, and rounds, corrections and removals come in."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...corpus.memes import Corpus
from ...pages.study.memes import Memes
from ...pages.study.site import Site
from ...results.studies.database import Database
from ...results.studies.server_files import erase_other_words, words_of_amended
from ...results.studies.store import Study
from ...storage.errors import MemetricsError
from ...storage.lease import shared_lease
from ...storage.log import Log

log = logging.getLogger(__name__)

_SECONDS_BETWEEN = 2.0


class Syncer:
    def __init__(self, site: Site, database: Database) -> None:
        self._site = site
        self._database = database
        self._workspace = site.study.workspace
        self._corpus_version: int | None = None
        self._study_version: int | None = None
        self._words: dict[str, set[str]] = {}
        """Of each removed or corrected meme: the words that have not been erased."""

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._repeat, args=(stop,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def copy_answers(self) -> None:
        """Copies the finished tasks to the workspace, without words that a compaction has erased."""
        if not self._site.desk.tally().not_copied:
            return
        with shared_lease(self._workspace, "compact"):  # so that none erases between the look and the copy
            self._follow_corpus()
            if self._words:
                erase_other_words(self._database, self._words)
            if self._site.desk.copy_finished(self._site.study) and self._study_version is not None:
                self._study_version += 1  # our own commit is no news

    def _repeat(self, stop: threading.Event) -> None:
        was_failing = False
        while True:
            try:
                self._follow_corpus()
                self.copy_answers()
                self._follow_study()
                was_failing = False
            except (MemetricsError, OSError, sqlite3.Error) as error:
                if not was_failing:
                    log.warning("%s Answers are safe in %s, and will be copied later.", error, self._database.path)
                was_failing = True
            if stop.wait(_SECONDS_BETWEEN):
                return

    def _follow_corpus(self) -> None:
        corpus = Corpus(self._workspace)
        if corpus.version == self._corpus_version:
            return
        study = self._restock()
        words = words_of_amended(corpus, in_old_rows=True)
        self._words = {item: words[item] for item in study.items if item in words}
        if self._words:
            erase_other_words(self._database, self._words)
            self._database.scrub()  # also if the last server was killed before it could
        self._corpus_version = corpus.version

    def _follow_study(self) -> None:
        """Takes in new rounds and imported answers."""
        study = self._site.study
        version = sum(Log(self._workspace, f"{study.folder}/{part}").manifest.version for part in ("rounds", "answers"))
        if version != self._study_version:
            self._restock()
            self._study_version = version

    def _restock(self) -> Study:
        study = self._site.study.reread()
        self._site.memes = Memes(study)  # first, so that no task is offered whose memes cannot be shown
        self._site.desk.stock(study)
        return study
