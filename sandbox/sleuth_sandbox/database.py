"""Opens the sandbox file: permissions, locking, and a clear error for the wrong file."""

import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.pool import ConnectionPoolEntry

from sleuth.errors import SleuthError, UsageError
from sleuth.stores import WRITE_OPTION

APPLICATION_ID = int.from_bytes(b"SLTH")
BUSY_SECONDS = 60
TURN_SECONDS = 2
ROOM_FOR_A_RUN = 1_000_000

_creating = threading.Lock()


def open_engine(path: Path) -> Engine:
    try:
        with _creating:
            _create_private(path)
        _claim(path)
    except OSError as error:
        raise _unusable(path, f"cannot be written ({error.strerror})") from error
    except sqlite3.Error as error:
        raise explain(path, error) from error

    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        # Without an isolation level the driver leaves BEGIN to `_begin`.
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        pool_size=8,
        max_overflow=-1,
        pool_use_lifo=True,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _configure)
    _queue_writers(engine)
    event.listen(engine, "begin", _begin)
    return engine


def writing(engine: Engine) -> Engine:
    """The same engine, with transactions that take the write lock at their start."""
    return engine.execution_options(**{WRITE_OPTION: True})


def check_room(path: Path) -> None:
    """On a full disk small writes still succeed for a while, in space that the WAL has already."""
    if shutil.disk_usage(path.resolve().parent).free < ROOM_FOR_A_RUN:
        raise SleuthError("The store's disk is full. Free some space; nothing stored is lost.")


def explain(path: Path, error: BaseException) -> SleuthError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return SleuthError(f"The sandbox {path} is locked; close the program that is using it.")
    if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
        return _unusable(path, "is damaged, or is not a Sleuth database")
    return _unusable(path, f"cannot be used ({error})")


def _unusable(path: Path, reason: str) -> UsageError:
    return UsageError(f"The sandbox {path} {reason}. Set SLEUTH_SANDBOX_PATH to another file.")


def _create_private(path: Path) -> None:
    if path.is_dir():
        raise _unusable(path, "is a folder")
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Only ever a new file: closing a descriptor drops all of this process's locks on it.
        try:
            path.touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            return
    elif not path.is_file():
        raise _unusable(path, "is not a regular file")
    elif not os.access(path, os.R_OK | os.W_OK):
        raise _unusable(path, "cannot be written (Permission denied)")
    elif path.stat().st_size == 1:
        # SQLite takes a file of one byte for an empty one, and would overwrite it.
        raise _unusable(path, "is damaged, or is not a Sleuth database")


def _claim(path: Path) -> None:
    """Mark an empty file as Sleuth's and turn WAL on. Anyone else's database is left untouched."""
    with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as database:
        owner, tables = database.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        ).fetchone()
        if owner != APPLICATION_ID:
            if owner or tables:
                raise _unusable(path, "is another program's database")
            path.chmod(0o600)
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                database.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                # The switch to WAL does not wait for the busy timeout.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


def _configure(database: sqlite3.Connection, _record: object) -> None:
    # With WAL this survives a killed process; a power cut can lose only the last commits.
    database.execute("PRAGMA synchronous = NORMAL")


def _queue_writers(engine: Engine) -> None:
    """SQLite's waiters poll for its write lock, so among many threads one can miss it for seconds.

    The queue is only for fairness. A writer whose turn does not come goes on to wait in SQLite.
    """
    turn = threading.Lock()

    def take(connection: Connection) -> None:
        if connection.get_execution_options().get(WRITE_OPTION) and not connection.info.get("turn"):
            connection.info["turn"] = turn.acquire(timeout=TURN_SECONDS)

    def pass_on(_database: object, record: ConnectionPoolEntry) -> None:
        if record.info.pop("turn", False):
            turn.release()

    event.listen(engine, "begin", take)
    event.listen(engine, "checkin", pass_on)


def _begin(connection: Connection) -> None:
    # A deferred transaction that reads and then writes fails at once if another writer came first.
    immediate = connection.get_execution_options().get(WRITE_OPTION)
    connection.exec_driver_sql("BEGIN IMMEDIATE" if immediate else "BEGIN")
