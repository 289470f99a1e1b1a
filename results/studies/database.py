"""The tables of a study's SQLite file, and the transactions on it."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...storage.errors import InputError
from ...storage.migration.records import migrate_study_database

IS_TOO_FAST = "NOT failed_check AND seconds <= :min_seconds"
"""Of an assignment. It is null for one that is unfinished, and where there is no limit."""
IS_CUT_SHORT = "finished AND seconds IS NULL"
"""Of an assignment that was ended because one of its memes was removed. It is paid for, and does not fill its task."""

_VERSION = 2
_SCHEMA = """
CREATE TABLE IF NOT EXISTS study (salt TEXT, owner_token TEXT, prolific_key TEXT);
CREATE TABLE IF NOT EXISTS tasks (task INTEGER PRIMARY KEY, wanted INTEGER, tuples TEXT);
CREATE TABLE IF NOT EXISTS annotators (
    pseudonym TEXT PRIMARY KEY, key TEXT UNIQUE, consented REAL,
    invitation INTEGER UNIQUE, prolific_pid TEXT UNIQUE, study_id TEXT, session_id TEXT
);
CREATE TABLE IF NOT EXISTS completions (annotator TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS assignments (
    assignment TEXT PRIMARY KEY, annotator TEXT, task INTEGER, screens TEXT, step INTEGER DEFAULT 0, active REAL,
    finished INTEGER DEFAULT 0, seconds REAL, failed_check INTEGER, copied INTEGER DEFAULT 0, UNIQUE (annotator, task)
);
CREATE INDEX IF NOT EXISTS assignments_of_task ON assignments (task);
CREATE TABLE IF NOT EXISTS answers (assignment TEXT, step INTEGER, answer TEXT, PRIMARY KEY (assignment, step));
"""


class Database:
    """The file of the study that has this `salt`. It is made if need be."""

    def __init__(self, path: Path, salt: str) -> None:
        self.path = path
        self._lock = threading.Lock()
        try:
            path.touch(0o600)
            self._connection = sqlite3.connect(path, check_same_thread=False)
            self._open(salt)
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"Cannot use {path} as the database: {error}. Give another with --database.") from None

    def _open(self, salt: str) -> None:
        version = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > _VERSION:
            raise InputError(f"{self.path} was made by a newer memetrics. Upgrade this one.")
        # FULL makes each commit reach the disk before its answer is acknowledged.
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" + _SCHEMA)
        with self.transaction() as database:
            new = (salt, secrets.token_urlsafe(), secrets.token_urlsafe(12))
            database.execute("INSERT INTO study SELECT ?, ?, ? WHERE NOT EXISTS (SELECT * FROM study)", new)
            owner, self.owner_token, self.prolific_key = database.execute("SELECT * FROM study").fetchone()
            if owner != salt:
                raise InputError(f"{self.path} belongs to another study. Give another file with --database.")
            if version < _VERSION:
                migrate_study_database(database)
                database.execute(f"PRAGMA user_version = {_VERSION}")

    def scrub(self) -> None:
        """Rewrites the file and empties its journal, since both keep the bytes of rows that were changed."""
        with self._lock:
            self._connection.execute("VACUUM")
            is_busy, _, _ = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise sqlite3.OperationalError("another program is reading the database")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection
