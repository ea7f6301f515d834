"""The threads of one process queue for the write lock, and do not poll for it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from sleuth_sandbox import database


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """SQLite itself waits for nobody here, so two writers that meet in it fail."""
    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    monkeypatch.setattr(database, "TURN_SECONDS", 30)
    engine = database.writing(database.open_engine(tmp_path / "sandbox.db"))
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE marks (n)")
    yield engine
    engine.dispose()


def fail(connection):
    raise LookupError


def lose(connection):
    connection.invalidate()
    raise LookupError


@pytest.mark.parametrize(("ending", "kept"), [(id, 400), (fail, 200), (lose, 200)])
def test_writers_take_turns_however_a_transaction_ends(engine, ending, kept):
    def write(n):
        with suppress(LookupError), engine.begin() as connection:
            connection.exec_driver_sql("INSERT INTO marks VALUES (?)", (n,))
            if n % 2:
                ending(connection)

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(write, range(400)))
    with engine.begin() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM marks").scalar() == kept
