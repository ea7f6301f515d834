"""The read-only account, on the double and, when one is named, on a live server."""

from contextlib import ExitStack

import pytest
from sqlalchemy.exc import DBAPIError

from sleuth.oracle import open_stores
from sleuth.schema import metadata
from sleuth.settings import load_settings
from sleuth.stores import COLLECTIONS
from tests.support.oracle_backends import LIVE_DSN, live_oracle


@pytest.fixture(params=["oracle_double", *(["oracle_live"] if LIVE_DSN else [])])
def reader(request, isolated, monkeypatch):
    with ExitStack() as stack:
        if request.param == "oracle_live":
            stack.enter_context(live_oracle(monkeypatch))
        else:
            request.getfixturevalue("server")
        stores = open_stores(load_settings())
        stack.callback(stores.close)
        if stores.read_only is None:
            pytest.skip("SLEUTH_TEST_ORACLE_READER_PASSWORD is not set")
        yield stores.read_only


def test_it_reads_the_registry_and_no_other_table(reader):
    (owner,) = reader.schemas
    with reader.connect(30) as connection:
        assert connection.exec_driver_sql(f"SELECT * FROM {owner}.tool_registry").all() == []
        for table in {*metadata.tables, *COLLECTIONS, "checkpoints"} - {"tool_registry"}:
            with pytest.raises(DBAPIError, match="ORA-00942"):
                connection.exec_driver_sql(f"SELECT * FROM {owner}.{table}")


@pytest.mark.parametrize("statement", ["DELETE FROM {}", "SELECT * FROM {} FOR UPDATE"])
def test_it_can_neither_write_nor_lock(reader, statement):
    refusals = r"ORA-(28194|01031|41900)"
    with reader.connect(30) as connection, pytest.raises(DBAPIError, match=refusals):
        connection.exec_driver_sql(statement.format(f"{reader.schemas[0]}.tool_registry"))


def test_a_slow_statement_is_interrupted_and_the_next_one_runs(reader):
    digits = " UNION ALL ".join(f"SELECT {digit} AS n FROM dual" for digit in range(10))
    tables = ", ".join(f"({digits}) t{number}" for number in range(12))
    total = " + ".join(f"t{number}.n" for number in range(12))
    with reader.connect(0.2) as connection, pytest.raises(DBAPIError, match=r"DPY-40(24|11)"):
        connection.exec_driver_sql(f"SELECT sum({total}) FROM {tables}").all()
    with reader.connect(30) as connection:
        assert connection.exec_driver_sql("SELECT 1 FROM dual").scalar() == 1
