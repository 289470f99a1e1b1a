"""The server's SQLite file: who takes part, who has which task, and every answer from the moment it is given."""

import json
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...storage.errors import InputError
from .screens import Screen, checked_seconds, records_of, screens_of
from .store import Record, Study, Tuple

_VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS study (salt TEXT, owner_token TEXT, prolific_key TEXT);
CREATE TABLE IF NOT EXISTS tasks (task INTEGER PRIMARY KEY, wanted INTEGER, tuples TEXT);
CREATE TABLE IF NOT EXISTS annotators (
    pseudonym TEXT PRIMARY KEY, key TEXT UNIQUE, consented REAL,
    invitation INTEGER UNIQUE, prolific_pid TEXT UNIQUE, study_id TEXT, session_id TEXT
);
CREATE TABLE IF NOT EXISTS assignments (
    assignment TEXT PRIMARY KEY, annotator TEXT, task INTEGER, screens TEXT, step INTEGER DEFAULT 0, active REAL,
    finished INTEGER DEFAULT 0, seconds REAL, failed_check INTEGER, copied INTEGER DEFAULT 0, UNIQUE (annotator, task)
);
CREATE INDEX IF NOT EXISTS assignments_of_task ON assignments (task);
CREATE TABLE IF NOT EXISTS answers (assignment TEXT, step INTEGER, answer TEXT, PRIMARY KEY (assignment, step));
"""
_FREE_TASK = """
SELECT task, tuples FROM tasks
WHERE wanted > (SELECT count(*) FROM assignments WHERE task = tasks.task AND (finished OR active > :idle_since))
AND task NOT IN (SELECT task FROM assignments WHERE annotator = :annotator)
ORDER BY task LIMIT 1
"""
_PEOPLE = """
SELECT annotators.*, count(*) FILTER (WHERE finished) AS tasks, avg(seconds) AS seconds,
    count(*) FILTER (WHERE failed_check) AS failed_checks
FROM annotators LEFT JOIN assignments ON annotator = pseudonym
"""


@dataclass(frozen=True)
class Terms:
    """How tasks are handed out, as the options of `bws serve` say."""

    invitations: int
    tasks_each: int | None
    attention_checks: int
    idle_minutes: float


@dataclass(frozen=True)
class Person:
    pseudonym: str
    key: str
    """Their secret, in their invitation and their cookie."""
    consented: float | None
    invitation: int | None
    prolific_pid: str | None
    study_id: str | None
    session_id: str | None
    tasks: int
    seconds: float | None
    failed_checks: int


@dataclass(frozen=True)
class Assignment:
    id: str
    screens: list[Screen]
    step: int
    """The first screen without an answer."""


class Desk:
    def __init__(self, path: Path, study: Study, terms: Terms) -> None:
        self.path, self._terms, self._lock = path, terms, threading.Lock()
        try:
            path.touch(0o600)
            self._database = sqlite3.connect(path, check_same_thread=False)
            self._open(study.plan.salt)
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"Cannot use {path} as the database: {error}. Give another with --database.") from None
        self.stock(study)

    def _open(self, salt: str) -> None:
        if self._database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
            raise InputError(f"{self.path} was made by a newer memetrics. Upgrade this one.")
        # FULL makes each commit reach the disk before its answer is acknowledged.
        pragmas = f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA user_version = {_VERSION};"
        self._database.executescript(pragmas + _SCHEMA)
        with self._transaction() as database:
            new = (salt, secrets.token_urlsafe(), secrets.token_urlsafe(12))
            database.execute("INSERT INTO study SELECT ?, ?, ? WHERE NOT EXISTS (SELECT * FROM study)", new)
            owner, self.owner_token, self.prolific_key = database.execute("SELECT * FROM study").fetchone()
            if owner != salt:
                raise InputError(f"{self.path} belongs to another study. Give another file with --database.")
            for number in range(1, self._terms.invitations + 1):
                self._enrol(invitation=number)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._database:
            yield self._database

    def stock(self, study: Study) -> None:
        """Offers the study's tasks, less what was answered elsewhere. Answers that the workspace lost go out again."""
        records = study.records()
        with self._transaction() as database:
            ours = {each for (each,) in database.execute("SELECT assignment FROM assignments")}
            lost = ours - {record.assignment for record in records}
            database.executemany("UPDATE assignments SET copied = 0 WHERE assignment = ?", zip(lost))
            database.executemany("DELETE FROM assignments WHERE task = ? AND NOT finished", zip(study.withdrawn))
            wanted = study.wanted(record for record in records if record.assignment not in ours)
            rows = ((task, wanted[task], _json(tuples)) for task, tuples in study.tasks().items())
            database.executemany("REPLACE INTO tasks VALUES (?, ?, ?)", rows)

    def _enrol(self, invitation: int | None = None, prolific: Sequence[str | None] = (None, None, None)) -> None:
        person = (f"p-{secrets.token_hex(5)}", secrets.token_urlsafe(18), invitation, *prolific)
        self._database.execute("INSERT OR IGNORE INTO annotators VALUES (?, ?, NULL, ?, ?, ?, ?)", person)

    def _people(self, condition: str = "1", *values: str) -> list[Person]:
        query = f"{_PEOPLE} WHERE {condition} GROUP BY pseudonym ORDER BY annotators.rowid"
        with self._transaction() as database:
            return [Person(*row) for row in database.execute(query, values)]

    def people(self) -> list[Person]:
        return self._people()

    def person(self, key: str) -> Person | None:
        return next(iter(self._people("key = ?", key)), None)

    def from_prolific(self, pid: str, study_id: str, session_id: str) -> Person:
        """Enrols a Prolific participant if need be, and returns them with the session in which they first came."""
        with self._transaction():
            self._enrol(prolific=(pid, study_id, session_id))
        return self._people("prolific_pid = ?", pid)[0]

    def may_take_more(self, person: Person) -> bool:
        limit = self._terms.tasks_each or (1 if person.prolific_pid else None)
        return limit is None or person.tasks < limit

    def has_task_for(self, person: Person) -> bool:
        with self._transaction():
            return self.may_take_more(person) and self._free_task(person) is not None

    def _free_task(self, person: Person) -> Any:
        idle_since = time.time() - 60 * self._terms.idle_minutes
        return self._database.execute(_FREE_TASK, {"idle_since": idle_since, "annotator": person.pseudonym}).fetchone()

    def start(self, person: Person) -> None:
        """Records their consent, and gives them a task unless they have one or none is free."""
        with self._transaction() as database:
            query = "UPDATE annotators SET consented = coalesce(consented, ?) WHERE pseudonym = ?"
            database.execute(query, (time.time(), person.pseudonym))
            if self.may_take_more(person) and not self._current(person) and (free := self._free_task(person)):
                screens = screens_of([Tuple(**each) for each in json.loads(free[1])], self._terms.attention_checks)
                database.execute(
                    "INSERT INTO assignments (assignment, annotator, task, screens, active) VALUES (?, ?, ?, ?, ?)",
                    (secrets.token_hex(8), person.pseudonym, free[0], _json(screens), time.time()),
                )

    def current(self, person: Person) -> Assignment | None:
        """Returns their unfinished task. It stays theirs when it is offered to others, so no work is for nothing."""
        with self._transaction():
            return self._current(person)

    def _current(self, person: Person) -> Assignment | None:
        query = "SELECT assignment, screens, step FROM assignments WHERE annotator = ? AND NOT finished"
        row = self._database.execute(query, (person.pseudonym,)).fetchone()
        return Assignment(row[0], _screens(row[1]), row[2]) if row else None

    def answer(self, assignment: Assignment, answer: dict[str, Any], claimed_seconds: Sequence[str]) -> None:
        """Stores the answer to the current screen, unless a twin of this request was first."""
        key, now = (assignment.id, assignment.step), time.time()
        with self._transaction() as database:
            row = database.execute("SELECT active FROM assignments WHERE assignment = ? AND step = ?", key).fetchone()
            if row is None:
                return
            seconds = checked_seconds(claimed_seconds, assignment.screens[key[1]].questions, max(0, now - row[0]))
            database.execute("INSERT INTO answers VALUES (?, ?, ?)", (*key, json.dumps(answer | {"seconds": seconds})))
            database.execute("UPDATE assignments SET step = step + 1, active = ? WHERE assignment = ?", (now, key[0]))
            if assignment.step + 1 == len(assignment.screens):
                record = self._records(assignment.id)[0]
                query = "UPDATE assignments SET finished = 1, seconds = ?, failed_check = ? WHERE assignment = ?"
                database.execute(query, (record.seconds, record.failed_check, assignment.id))

    def _records(self, assignment: str) -> list[Record]:
        query = "SELECT annotator, screens FROM assignments WHERE assignment = ?"
        annotator, screens = self._database.execute(query, (assignment,)).fetchone()
        answers = self._database.execute("SELECT answer FROM answers WHERE assignment = ? ORDER BY step", (assignment,))
        return records_of(assignment, annotator, _screens(screens), [json.loads(each) for (each,) in answers])

    def copy_finished(self, study: Study) -> bool:
        """Copies finished tasks to the study, and tells whether there were any. One copied twice counts once."""
        with self._transaction() as database:
            waiting = database.execute("SELECT assignment FROM assignments WHERE finished AND NOT copied").fetchall()
            records = [record for (assignment,) in waiting for record in self._records(assignment)]
        if records:
            study.add_records(records)
            with self._transaction() as database:
                database.executemany("UPDATE assignments SET copied = 1 WHERE assignment = ?", waiting)
        return bool(records)

    def counts(self) -> dict[str, int]:
        finished = "SELECT count(*) FROM assignments WHERE finished"
        idle_since = time.time() - 60 * self._terms.idle_minutes
        queries = {
            "finished here": finished,
            "still open": f"SELECT total(max(0, wanted - ({finished} AND task = tasks.task))) FROM tasks",
            "in progress": f"SELECT count(*) FROM assignments WHERE NOT finished AND active > {idle_since}",
            "not yet copied": f"{finished} AND NOT copied",
        }
        with self._transaction() as database:
            return {name: int(database.execute(query).fetchone()[0]) for name, query in queries.items()}


def _json(rows: Sequence[Tuple | Screen]) -> str:
    return json.dumps([vars(row) for row in rows])


def _screens(text: str) -> list[Screen]:
    return [Screen(**each) for each in json.loads(text)]
