"""Hands out a study's tasks, and holds every answer from the moment it is given."""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .database import IS_CUT_SHORT, IS_TOO_FAST, Database
from .people import People, Person
from .screens import Screen, checked_seconds, records_of, screens_of
from .store import Record, Study, Tuple
from .terms import Terms

_IS_USABLE = f"finished AND NOT ({IS_CUT_SHORT}) AND NOT failed_check AND ({IS_TOO_FAST}) IS NOT TRUE"
_IS_UNDER_WAY = "NOT finished AND active > :idle_since"
_FREE_TASK = f"""
SELECT task, tuples FROM tasks
WHERE wanted > (SELECT count(*) FROM assignments WHERE task = tasks.task AND ({_IS_USABLE} OR {_IS_UNDER_WAY}))
AND task NOT IN (SELECT task FROM assignments WHERE annotator = :annotator)
ORDER BY task LIMIT 1
"""
_OPEN = f"max(0, wanted - (SELECT count(*) FROM assignments WHERE task = tasks.task AND {_IS_USABLE}))"
_RELEASE_ALL = f"""
INSERT OR IGNORE INTO completions
SELECT annotator FROM assignments WHERE finished AND NOT EXISTS (SELECT * FROM tasks WHERE {_OPEN} > 0)
"""
_TALLY = f"""
SELECT (SELECT total({_OPEN} * json_array_length(tuples)) FROM tasks), (SELECT total({_OPEN}) FROM tasks),
    total({_IS_UNDER_WAY}), total({IS_TOO_FAST}), total(failed_check), total(finished AND NOT copied)
FROM assignments
"""


@dataclass(frozen=True)
class Assignment:
    id: str
    screens: list[Screen]
    step: int
    """The first screen without an answer."""

    @property
    def screen(self) -> Screen:
        return self.screens[self.step]


@dataclass(frozen=True)
class Tally:
    needed: int
    usable: int
    """These two count judgments, wherever they were made. The others count tasks."""
    open: int
    under_way: int
    too_fast: int
    failed_check: int
    not_copied: int


class Desk:
    def __init__(self, database: Database, study: Study, terms: Terms, idle_minutes: float) -> None:
        self.people = People(database, terms)
        self.terms = terms
        self._transaction = database.transaction
        self._idle_minutes = idle_minutes
        self.stock(study)

    def stock(self, study: Study) -> None:
        """Offers the study's tasks, less what was answered elsewhere. Answers that the workspace lost go out again."""
        records = study.records()
        with self._transaction() as database:
            ours = {each for (each,) in database.execute("SELECT assignment FROM assignments")}
            lost = ours - {record.assignment for record in records}
            database.executemany("UPDATE assignments SET copied = 0 WHERE assignment = ?", zip(lost))
            self._withdrawn = study.withdrawn
            query = "SELECT assignment, task FROM assignments WHERE " + _IS_UNDER_WAY
            self._cut_short(database, database.execute(query, self._limits()).fetchall())
            wanted = study.wanted(record for record in records if record.assignment not in ours)
            rows = ((task, wanted[task], _json(tuples)) for task, tuples in study.tasks().items())
            database.executemany("REPLACE INTO tasks VALUES (?, ?, ?)", rows)
            self._needed = study.plan.repeats * sum(each.task not in study.withdrawn for each in study.tuples)
            self._release_all_if_complete(database)

    def _cut_short(self, database: sqlite3.Connection, assignments: Iterable[tuple[str, int]]) -> None:
        """Ends those whose task is withdrawn. Whoever has given an answer keeps it, and gets credit for the task."""
        ended = [(assignment,) for assignment, task in assignments if task in self._withdrawn]
        database.executemany("DELETE FROM assignments WHERE assignment = ? AND step = 0", ended)
        database.executemany("UPDATE assignments SET finished = 1 WHERE assignment = ?", ended)

    def note_return(self, person: Person) -> Person:
        """Returns them as they now stand. Someone who had left a withdrawn task gets credit only on coming back."""
        query = "SELECT assignment, task FROM assignments WHERE annotator = ? AND NOT finished"
        with self._transaction() as database:
            self._cut_short(database, database.execute(query, (person.pseudonym,)).fetchall())
        return self.people.with_key(person.key) or person

    def _release_all_if_complete(self, database: sqlite3.Connection) -> None:
        """Once no task is open, nobody can do more. So all who did one have finished, even if they never return."""
        database.execute(_RELEASE_ALL, self._limits())

    def has_task_for(self, person: Person) -> bool:
        with self._transaction() as database:
            return self._free_task(database, person) is not None

    def _free_task(self, database: sqlite3.Connection, person: Person) -> Any:
        quota = self.people.quota(person)
        if quota and person.tasks >= quota:
            return None
        return database.execute(_FREE_TASK, self._limits() | {"annotator": person.pseudonym}).fetchone()

    def _limits(self) -> dict[str, float | None]:
        return {"idle_since": time.time() - 60 * self._idle_minutes, "min_seconds": self.terms.min_seconds}

    def start(self, person: Person) -> None:
        """Gives them a task, unless they have one or none is free."""
        with self._transaction() as database:
            free = None if _current(database, person) else self._free_task(database, person)
            if free:
                screens = screens_of([Tuple(**each) for each in json.loads(free[1])], self.terms.attention_checks)
                database.execute(
                    "INSERT INTO assignments (assignment, annotator, task, screens, active) VALUES (?, ?, ?, ?, ?)",
                    (secrets.token_hex(8), person.pseudonym, free[0], _json(screens), time.time()),
                )

    def current(self, person: Person) -> Assignment | None:
        """Returns their unfinished task. It stays theirs when it is offered to others, so no work is for nothing."""
        with self._transaction() as database:
            return _current(database, person)

    def was_cut_short(self, person: Person) -> bool:
        """Tells whether their latest task was ended because one of its memes was removed."""
        query = f"SELECT {IS_CUT_SHORT} FROM assignments WHERE annotator = ? ORDER BY rowid DESC LIMIT 1"
        with self._transaction() as database:
            row = database.execute(query, (person.pseudonym,)).fetchone()
        return bool(row and row[0])

    def answer(self, assignment: Assignment, answer: dict[str, Any], claimed_seconds: Sequence[str]) -> None:
        """Stores the answer to the current screen, unless a twin of this request was first."""
        key = (assignment.id, assignment.step)
        now = time.time()
        with self._transaction() as database:
            query = "SELECT active FROM assignments WHERE assignment = ? AND step = ? AND NOT finished"
            row = database.execute(query, key).fetchone()
            if row is None:
                return
            seconds = checked_seconds(claimed_seconds, assignment.screen.questions, max(0, now - row[0]))
            database.execute("INSERT INTO answers VALUES (?, ?, ?)", (*key, json.dumps(answer | {"seconds": seconds})))
            database.execute("UPDATE assignments SET step = step + 1, active = ? WHERE assignment = ?", (now, key[0]))
            if assignment.step + 1 == len(assignment.screens):
                record = _records(database, assignment.id)[0]
                query = "UPDATE assignments SET finished = 1, seconds = ?, failed_check = ? WHERE assignment = ?"
                database.execute(query, (record.seconds, record.failed_check, assignment.id))
                self._release_all_if_complete(database)

    def copy_finished(self, study: Study) -> bool:
        """Copies finished tasks to the study, and tells whether there were any. One copied twice counts once."""
        with self._transaction() as database:
            waiting = database.execute("SELECT assignment FROM assignments WHERE finished AND NOT copied").fetchall()
            records = [record for (assignment,) in waiting for record in _records(database, assignment)]
        if records:
            study.add_records(records)
        with self._transaction() as database:
            database.executemany("UPDATE assignments SET copied = 1 WHERE assignment = ?", waiting)
        return bool(records)

    def tally(self) -> Tally:
        with self._transaction() as database:
            missing, *tasks = map(int, database.execute(_TALLY, self._limits()).fetchone())
            return Tally(self._needed, self._needed - missing, *tasks)


def _current(database: sqlite3.Connection, person: Person) -> Assignment | None:
    query = "SELECT assignment, screens, step FROM assignments WHERE annotator = ? AND NOT finished"
    row = database.execute(query, (person.pseudonym,)).fetchone()
    return Assignment(row[0], _screens(row[1]), row[2]) if row else None


def _records(database: sqlite3.Connection, assignment: str) -> list[Record]:
    query = "SELECT annotator, screens FROM assignments WHERE assignment = ?"
    annotator, screens = database.execute(query, (assignment,)).fetchone()
    answers = database.execute("SELECT answer FROM answers WHERE assignment = ? ORDER BY step", (assignment,))
    return records_of(assignment, annotator, _screens(screens), [json.loads(each) for (each,) in answers])


def _json(rows: Sequence[Tuple | Screen]) -> str:
    return json.dumps([vars(row) for row in rows])


def _screens(text: str) -> list[Screen]:
    return [Screen(**each) for each in json.loads(text)]
