"""Provisioned, empty Oracle databases for tests: the double, and a live server."""

import os
import sqlite3
from contextlib import closing, contextmanager

from sleuth.schema import metadata
from sleuth.settings import load_settings
from sleuth.stores import COLLECTIONS, EMBEDDING_DIMENSION

LIVE_DSN = os.environ.get("SLEUTH_TEST_ORACLE_DSN")
LIVE_USER = "SLEUTH_TEST"
"""Fixed, because the tests empty this account's tables."""


def provisioned_double(monkeypatch, tmp_path_factory):
    """A copy of the database that `sleuth db setup` made on first use."""
    from sleuth.oracle.provision import setup
    from tests.support.oracle_double import install

    template = tmp_path_factory.getbasetemp() / "oracle-template.db"
    path = tmp_path_factory.mktemp("oracle") / "oracle.db"
    if template.exists():
        _copy(template, path)
        return install(monkeypatch, path)
    server = install(monkeypatch, path)
    setup(load_settings(), lambda step: None)
    _copy(path, template)
    return server


def _copy(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@contextmanager
def live_oracle(monkeypatch):
    """Point the settings at the test account, which `sleuth db setup` must have prepared."""
    from oracleagentmemory.core import SchemaPolicy

    from sleuth.oracle import oamp
    from sleuth.oracle.connections import Account, execute

    monkeypatch.setenv("DB_DSN", LIVE_DSN)
    monkeypatch.setenv("DB_USER", LIVE_USER)
    monkeypatch.setenv("DB_PASSWORD", os.environ["SLEUTH_TEST_ORACLE_PASSWORD"])
    if password := os.environ.get("SLEUTH_TEST_ORACLE_READER_PASSWORD"):
        monkeypatch.setenv("DB_READER_USER", f"{LIVE_USER}_READER")
        monkeypatch.setenv("DB_READER_PASSWORD", password)
    account = Account(load_settings(), "db")
    with account.connect() as connection:
        checkpoints = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
        for table in (*metadata.tables, *COLLECTIONS, *checkpoints):
            execute(connection, f"DELETE FROM {table}")
            connection.commit()

    opened, open_store = [], oamp.open_store
    monkeypatch.setattr(oamp, "open_store", lambda *pools: opened.append(1) or open_store(*pools))
    yield
    if opened:  # Rebuilding OAMP's tables is slow, so only after a test that used them.
        with account.connect() as connection:
            oamp.OracleDBMemoryStore(
                embedder=open_store(connection, connection)[1],
                pool=connection,
                schema_policy=SchemaPolicy.RECREATE,
                vector_dim=EMBEDDING_DIMENSION,
                memory_store_id=oamp.STORE_ID,
            )
