"""The SQLite file that the SQL tools may query, opened so that nothing else can be reached."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.schema import CreateTable

from sleuth.errors import UsageError
from sleuth.schema import tool_registry
from sleuth.stores import ReadOnlyDatabase
from sleuth_sandbox.database import APPLICATION_ID

REGISTRY_SCHEMA = "sleuth"
MAX_VALUE_BYTES = 10_000_000
MAX_PATTERN_BYTES = 1000
CHECK_EVERY_STEPS = 200

_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
# SQLAlchemy's inspector reads through these.
_DESCRIBING_PRAGMAS = {
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "table_info",
    "table_xinfo",
}
# These change a setting when they are given a value. FTS5 tables ask for data_version.
_STATE_PRAGMAS = {"data_version", "database_list", "read_uncommitted"}


def open_read_only(path: Path, sandbox: Engine) -> ReadOnlyDatabase:
    path = path.absolute()
    _check(path)
    engine = create_engine("sqlite://", creator=partial(_open, path, sandbox), poolclass=NullPool)

    @contextmanager
    def connect(seconds: float) -> Iterator[Connection]:
        deadline = time.monotonic() + seconds
        with engine.connect() as connection:
            database = connection.connection.driver_connection
            assert isinstance(database, sqlite3.Connection)
            database.set_progress_handler(lambda: time.monotonic() > deadline, CHECK_EVERY_STEPS)
            yield connection

    return ReadOnlyDatabase(engine, "sqlite", (None, REGISTRY_SCHEMA), connect)


def _check(path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"SLEUTH_SQL_DATABASE names {path}, which is not a file.")
    try:
        with closing(_connect(path)) as database:
            (owner,) = database.execute("PRAGMA application_id").fetchone()
            database.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.Error as error:
        raise UsageError(
            f"SLEUTH_SQL_DATABASE names {path}, which cannot be read as SQLite ({error})."
        ) from error
    if owner == APPLICATION_ID:
        raise UsageError(
            f"SLEUTH_SQL_DATABASE names {path}, a Sleuth sandbox, which holds every user's memory. "
            "Name a database of your own; TOOL_REGISTRY can be queried beside it."
        )


def _connect(path: Path) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode=ro"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def _open(path: Path, sandbox: Engine) -> sqlite3.Connection:
    database = _connect(path)
    try:
        _copy_registry(sandbox, database)
        database.execute("PRAGMA query_only = ON")
        database.text_factory = partial(bytes.decode, errors="replace")
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        database.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)
        database.set_authorizer(_authorize)
    except BaseException:
        database.close()
        raise
    return database


def _copy_registry(sandbox: Engine, database: sqlite3.Connection) -> None:
    """Each connection gets a fresh copy, so that the sandbox file is never attached to it."""
    name = f"{REGISTRY_SCHEMA}.{tool_registry.name}"
    create = str(CreateTable(tool_registry).compile(sandbox))
    with sandbox.connect() as connection:
        rows = connection.exec_driver_sql(str(tool_registry.select())).all()
    database.execute(f"ATTACH ':memory:' AS {REGISTRY_SCHEMA}")
    database.execute(create.replace(tool_registry.name, name, 1))
    marks = ", ".join("?" * len(tool_registry.c))
    database.executemany(f"INSERT INTO {name} VALUES ({marks})", map(tuple, rows))


def _authorize(action: int, first: str | None, second: str | None, *_where: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        pragma = (first or "").lower()
        allowed = pragma in _DESCRIBING_PRAGMAS or (pragma in _STATE_PRAGMAS and second is None)
    elif action == sqlite3.SQLITE_FUNCTION:
        allowed = second not in _UNSAFE_FUNCTIONS
    elif action == sqlite3.SQLITE_UPDATE:
        # Asked when a virtual table such as json_each is first opened. Nothing is written.
        allowed = first == "sqlite_master"
    else:
        allowed = action in _READS
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
