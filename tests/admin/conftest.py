import pytest
from sqlalchemy import inspect

from sleuth.cli.app import run


@pytest.fixture
def command(capsys):
    """Runs `sleuth ARGS`, and gives its exit status, stdout and stderr."""

    def invoke(*arguments):
        with pytest.raises(SystemExit) as stopped:
            run(arguments)
        return stopped.value.code, *capsys.readouterr()

    return invoke


@pytest.fixture
def dump(stores):
    """Gives the rows of every table that has any: vectors, checkpoints and OAMP's too."""

    def read():
        with stores.engine.connect() as connection:
            tables = {
                name.lower(): connection.exec_driver_sql(f'SELECT * FROM "{name}"').all()
                for name in inspect(connection).get_table_names()
            }
        # The full-text index keeps its own blocks, which no search reads a deleted passage from.
        internal = ("alembic_version", *(f"passage_words_{x}" for x in ("config", "data", "idx")))
        return {
            name: [tuple(row) for row in rows]
            for name, rows in tables.items()
            if rows and name not in internal
        }

    return read
