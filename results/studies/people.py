"""Who takes part in a study, and who has finished. Prolific's participants are stored only once they consent."""

import secrets
import sqlite3
import time
from dataclasses import dataclass, replace

from .database import IS_CUT_SHORT, IS_TOO_FAST, Database
from .terms import Terms

_PEOPLE = f"""
SELECT annotators.*, count(*) FILTER (WHERE finished), avg(seconds), count(*) FILTER (WHERE failed_check),
    count(*) FILTER (WHERE {IS_TOO_FAST}), count(*) FILTER (WHERE {IS_CUT_SHORT}), pseudonym IN completions
FROM annotators LEFT JOIN assignments ON annotator = pseudonym
"""


@dataclass(frozen=True)
class Person:
    pseudonym: str = ""
    """Empty for someone who is not stored."""
    key: str = ""
    """Their secret, in their invitation and their cookie."""
    consented: float | None = None
    invitation: int | None = None
    prolific_pid: str | None = None
    study_id: str | None = None
    session_id: str | None = None
    tasks: int = 0
    seconds: float | None = None
    failed_checks: int = 0
    too_fast: int = 0
    cut_short: int = 0
    has_finished: bool = False
    """Whether they have done what they were asked to. That never becomes false again."""


class People:
    def __init__(self, database: Database, terms: Terms) -> None:
        self._database = database
        self._terms = terms

    def invite(self, count: int) -> None:
        """Makes sure that there are this many invitations."""
        with self._database.transaction() as database:
            for number in range(1, count + 1):
                _enrol(database, Person(invitation=number))

    def all(self) -> list[Person]:
        return self._where("1")

    def with_key(self, key: str) -> Person | None:
        return next(iter(self._where("key = :key", key=key)), None)

    def from_prolific(self, pid: str, study_id: str, session_id: str) -> Person:
        """Returns the participant, with the submission in which they first came. A new one is not stored."""
        known = self._where("prolific_pid = :pid COLLATE NOCASE", pid=pid)
        # If several spellings of the id are stored, the submission tells which is theirs.
        known.sort(key=lambda each: each.session_id != session_id)
        return known[0] if known else Person(prolific_pid=pid, study_id=study_id, session_id=session_id)

    def consent(self, person: Person) -> Person:
        """Records their consent, and returns them as they are stored."""
        with self._database.transaction() as database:
            pseudonym = person.pseudonym or _enrol(database, person)
            query = "UPDATE annotators SET consented = coalesce(consented, ?) WHERE pseudonym = ?"
            database.execute(query, (time.time(), pseudonym))
        return self._where("pseudonym = :pseudonym", pseudonym=pseudonym)[0]

    def quota(self, person: Person) -> int | None:
        """Returns how many tasks they are asked for, or None if they may do as many as they like."""
        return self._terms.tasks_each or (1 if person.prolific_pid else None)

    def finish(self, person: Person) -> Person:
        """Notes that they have finished, whatever the quota and the free tasks are later."""
        with self._database.transaction() as database:
            database.execute("INSERT OR IGNORE INTO completions VALUES (?)", (person.pseudonym,))
        return replace(person, has_finished=True)

    def _where(self, condition: str, **values: str) -> list[Person]:
        query = f"{_PEOPLE} WHERE {condition} GROUP BY pseudonym ORDER BY annotators.rowid"
        with self._database.transaction() as database:
            people = [
                Person(*row) for row in database.execute(query, {"min_seconds": self._terms.min_seconds, **values})
            ]
        return [
            replace(each, has_finished=bool(each.has_finished) or each.tasks >= (self.quota(each) or 1))
            for each in people
        ]


def _enrol(database: sqlite3.Connection, person: Person) -> str:
    """Stores the person unless they are there, and returns their pseudonym."""
    same = "SELECT pseudonym FROM annotators WHERE invitation = ? OR prolific_pid = ? COLLATE NOCASE"
    known = database.execute(same, (person.invitation, person.prolific_pid)).fetchone()
    if known:
        return str(known[0])
    pseudonym = f"p-{secrets.token_hex(5)}"
    ids = (person.prolific_pid, person.study_id, person.session_id)
    row = (pseudonym, secrets.token_urlsafe(18), person.invitation, *ids)
    database.execute("INSERT INTO annotators VALUES (?, ?, NULL, ?, ?, ?, ?)", row)
    return pseudonym
