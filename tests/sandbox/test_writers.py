"""The threads of one process queue for the write lock, and do not poll for it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from sqlalchemy import event

from sleuth_sandbox import database


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """Once a connection is open SQLite waits for nobody, so two writers that meet in it fail."""
    monkeypatch.setattr(database, "TURN_SECONDS", 30)
    engine = database.open_engine(tmp_path / "sandbox.db")
    event.listen(engine, "connect", lambda opened, _: opened.execute("PRAGMA busy_timeout = 0"))
    # The last connection to close locks the file to tidy up, so one stays open.
    with engine.connect() as staying:
        staying.exec_driver_sql("CREATE TABLE marks (n)")
        staying.commit()
        yield database.writing(engine)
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
