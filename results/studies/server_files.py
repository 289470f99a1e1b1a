"""What a study's server stores: its terms in the workspace, and the database that those name."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from ...corpus.erasure import Eraser
from ...corpus.kind import Kind
from ...corpus.memes import Corpus
from ...storage.errors import InputError, StorageError
from .database import Database
from .store import Study
from .terms import read_terms
from .words import possible_anchors


class StudyServers(Kind):
    name = "server of the study"
    patterns = ("studies/{name}/server.json",)
    remedy = "delete it, and run memetrics bws serve with --database and its options"

    def erase(self, eraser: Eraser) -> None:
        """Erases the words that annotators marked from each database that is on this machine."""
        workspace = eraser.workspace
        words = words_of_amended(Corpus(workspace), in_old_rows=False)
        for name in self.names(workspace):
            study = Study(workspace, name)
            terms = read_terms(workspace, name)
            if terms and words.keys() & study.items and not _erase_from_file(Path(terms.database), study, words):
                eraser.notes.append(
                    f"The database of the study {name!r}, {terms.database}, is not on this machine. Words that its "
                    "annotators marked stay there until the study is served with it."
                )


STUDY_SERVERS = StudyServers()


def words_of_amended(corpus: Corpus, *, in_old_rows: bool) -> dict[str, set[str]]:
    """Returns the words of each removed or corrected meme's caption: today's, or all that are not yet erased."""
    amended = corpus.amendments.ids
    rows = corpus.revisions(["boxes"], amended) if in_old_rows else corpus.look_up(amended, ["boxes"])
    words: dict[str, set[str]] = {meme_id: set() for meme_id in amended.to_pylist()}
    for meme in rows.to_pylist():
        words[meme["meme_id"]].update(possible_anchors(meme["boxes"] or []))
    return words


def erase_other_words(database: Database, words: Mapping[str, set[str]]) -> None:
    """Drops the marked words of these memes that are not among those given, and leaves no trace of them in the file."""
    with database.transaction() as connection:
        before = connection.total_changes
        # Formats 1 and 2 kept answers whose task was withdrawn. Those cannot be matched to their memes.
        connection.execute("DELETE FROM answers WHERE assignment NOT IN (SELECT assignment FROM assignments)")
        for assignment, screens in connection.execute("SELECT assignment, screens FROM assignments").fetchall():
            for step, screen in enumerate(json.loads(screens)):
                if screen["kind"] == "meme" and screen["items"][0] in words:
                    _keep_words(connection, assignment, step, words[screen["items"][0]])
        has_changed = connection.total_changes > before
    if has_changed:
        database.scrub()


def _keep_words(connection: sqlite3.Connection, assignment: str, step: int, words: set[str]) -> None:
    where = "WHERE assignment = ? AND step = ?"
    for (stored,) in connection.execute(f"SELECT answer FROM answers {where}", (assignment, step)).fetchall():
        answer = json.loads(stored)
        kept = [word for word in answer["anchors"] if word in words]
        if kept != answer["anchors"]:
            edited = json.dumps(answer | {"anchors": kept})
            connection.execute(f"UPDATE answers SET answer = ? {where}", (edited, assignment, step))


def _erase_from_file(path: Path, study: Study, words: Mapping[str, set[str]]) -> bool:
    """Returns False if the study's database is not at this path."""
    if not path.is_file():
        return False
    try:
        with closing(Database(path, study.plan.salt)) as database:
            erase_other_words(database, words)
            database.scrub()  # also if an earlier attempt was killed between the two
    except InputError:
        return False
    except sqlite3.Error as error:
        raise StorageError(f"Cannot erase from {path}: {error}. Run `memetrics compact` again.") from None
    return True
