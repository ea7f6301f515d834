import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import inspect
from sqlalchemy.exc import DBAPIError

from sleuth.errors import UsageError
from sleuth.schema import metadata, tool_registry
from sleuth.settings import load_settings
from sleuth_sandbox import open_stores


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "my shop?#.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
            CREATE TABLE orders (person REFERENCES people (id), total REAL);
            CREATE VIEW totals AS SELECT sum(total) AS total FROM orders;
            CREATE VIRTUAL TABLE notes USING fts5(body);
            INSERT INTO people VALUES (1, CAST(x'41ff' AS TEXT));
            INSERT INTO orders VALUES (1, 2), (1, 3);
            INSERT INTO notes VALUES ('late delivery');
        """)
    return path


@pytest.fixture
def opened(shop):
    stores = open_stores(load_settings(sql_database=shop))
    yield stores
    stores.close()


def query(stores, sql, seconds=30):
    with stores.read_only.connect(seconds) as connection:
        return connection.exec_driver_sql(sql).all()


def test_without_the_setting_there_is_none(stores):
    assert stores.read_only is None


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("SELECT total FROM totals", 5),
        ("SELECT name FROM people", "A\ufffd"),
        ("SELECT sum(value) FROM json_each('[1, 2]')", 3),
        ("SELECT body FROM notes WHERE notes MATCH 'late'", "late delivery"),
    ],
)
def test_it_reads(opened, sql, value):
    assert query(opened, sql) == [(value,)]


def test_it_can_be_inspected(opened):
    with opened.read_only.connect(30) as connection:
        inspector = inspect(connection)
        own, sleuths = map(inspector.get_table_names, opened.read_only.schemas)
        assert inspector.get_foreign_keys("orders")[0]["referred_table"] == "people"
        assert inspector.get_unique_constraints("people")[0]["column_names"] == ["name"]
    assert {"people", "orders"} <= set(own)
    assert sleuths == ["tool_registry"]


def test_of_sleuths_tables_only_the_current_registry_is_there(opened):
    assert query(opened, "SELECT * FROM TOOL_REGISTRY") == []
    with opened.transaction() as connection:
        connection.execute(tool_registry.insert().values(tool_name="a", signature="a()"))
    assert query(opened, "SELECT tool_name, fail_count FROM sleuth.tool_registry") == [("a", 0)]
    for name in {*metadata.tables, "vectors_findings"} - {"tool_registry"}:
        with pytest.raises(DBAPIError, match="no such table"):
            query(opened, f"SELECT * FROM {name}")


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "UPDATE tool_registry SET fail_count = 0",
        "UPDATE sqlite_master SET sql = ''",
        "WITH x AS (SELECT 1) INSERT INTO orders SELECT 1, 1 FROM x",
        "CREATE TEMP TABLE t (a)",
        "DROP TABLE orders",
        "ATTACH 'state/sandbox.db' AS own",
        "VACUUM INTO 'copy.db'",
        "PRAGMA query_only = OFF",
        "PRAGMA writable_schema = ON",
        "BEGIN EXCLUSIVE",
        "SELECT load_extension('x')",
        "SELECT zeroblob(100000000) || 'x'",
    ],
)
def test_everything_else_is_refused(opened, shop, tmp_path, sql):
    before = shop.read_bytes()
    with pytest.raises(DBAPIError, match=r"authoriz|may not be modified|too big|no such function"):
        query(opened, sql)
    assert shop.read_bytes() == before
    assert not (tmp_path / "copy.db").exists()


def test_an_endless_query_is_interrupted(opened):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    with pytest.raises(DBAPIError, match="interrupted"):
        query(opened, endless, seconds=0.05)
    assert query(opened, "SELECT count(*) FROM orders") == [(2,)]


def test_a_sandbox_is_refused_under_any_name(stores, tmp_path):
    (tmp_path / "link.db").symlink_to(stores.location)
    stores.close()
    shutil.copy(stores.location, tmp_path / "backup.db")
    for path in (stores.location, "link.db", "backup.db"):
        with pytest.raises(UsageError, match="a Sleuth sandbox"):
            open_stores(load_settings(sql_database=path))


@pytest.mark.parametrize("name", ["missing.db", ".", "text.db"])
def test_a_file_that_is_not_a_database_is_refused(tmp_path, name):
    (tmp_path / "text.db").write_text("name,total\n" * 50)
    with pytest.raises(UsageError, match="SLEUTH_SQL_DATABASE names"):
        open_stores(load_settings(sql_database=name))
    assert not (tmp_path / "missing.db").exists()
