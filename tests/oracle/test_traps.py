from datetime import datetime

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from sleuth.memory.rows import insert_once
from sleuth.schema import metadata, now, pages, runs, tool_registry
from tests.support import oracle_traps
from tests.support.oracle_traps import traps

RUN = runs.c


@pytest.mark.parametrize(
    ("statement", "trap"),
    [
        (runs.update().values(status=""), "is NULL"),
        (runs.select().where(RUN.status != ""), "is NULL"),
        (runs.update().values(status="x" * 17), "longer than"),
        (runs.select().where(RUN.result == "q"), "CLOB is compared"),
        (runs.delete().where(RUN.result.in_(["q"])), "CLOB is compared"),
        (runs.select().order_by(RUN.result.desc()), "sorted or grouped"),
        (sa.select(RUN.result).group_by(RUN.result), "sorted or grouped"),
        (sa.select(RUN.result).distinct(), "DISTINCT"),
        (sa.select(sa.func.max(RUN.result)), "aggregated"),
        (sa.union(sa.select(RUN.result), sa.select(pages.c.url)), "set operator"),
        (sa.select(sa.literal(datetime(2026, 1, 1))), "DATE"),
        (runs.select().where(RUN.run_id.in_(list(map(str, range(1001))))), "1,000"),
        (runs.select().limit(1).with_for_update(), "FOR UPDATE"),
        (sa.select(RUN.status, RUN.user_id).group_by(RUN.status), "neither grouped"),
        (sa.select(RUN.status, sa.func.count()), "neither grouped"),
        (sa.select(sa.func.max(RUN.attempts, 1)), "max()"),
        (sa.select(sa.func.ifnull(RUN.lease_token, "x")), "ifnull()"),
        (runs.update().values(attempts=float("nan")), "finite"),
        (insert(runs).values(run_id="r").on_conflict_do_nothing(), "does not compile"),
    ],
)
def test_each_trap_is_caught(statement, trap):
    assert trap in " ".join(traps(statement))


@pytest.mark.parametrize(
    "statement",
    [
        pages.update().values(title=""),
        runs.update().values(status="x" * 16, lease_until=now()),
        runs.select().where(RUN.result.is_(None), RUN.created_at < now()).limit(3),
        runs.select().where(RUN.run_id.in_(list(map(str, range(1000))))),
        sa.select(RUN.status, sa.func.count()).group_by(RUN.status),
        runs.select().where(sa.exists().where(pages.c.page_id == RUN.run_id)),
    ],
)
def test_portable_statements_pass(statement):
    assert traps(statement) == []


def test_values_are_checked_each_time_a_statement_is_reused():
    assert traps(runs.update().values(status="running")) == []
    assert traps(runs.update().values(status="")) != []
    assert traps(runs.update(), [{"status": "a"}, {"status": ""}]) != []


def test_only_what_the_source_executes_is_reported(monkeypatch):
    monkeypatch.setattr(oracle_traps, "_watchers", [])
    engine = sa.create_engine("sqlite://")
    metadata.create_all(engine)
    with oracle_traps.watching(oracle_traps.SOURCE) as found, engine.begin() as connection:
        connection.execute(tool_registry.insert().values(tool_name="a", signature=""))
        assert not found
        insert_once(connection, tool_registry, tool_name="b", signature="")
    (report,) = found
    assert report.startswith("rows.py:") and "signature is ''" in report


def test_no_column_is_a_date():
    for table in metadata.tables.values():
        ddl = str(sa.schema.CreateTable(table).compile(dialect=oracle_traps.DIALECT))
        assert " DATE" not in ddl
