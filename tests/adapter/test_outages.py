"""A store that is locked or full, under a server in this process."""

import asyncio
import shutil
import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from sleuth.adapter.app import make_app
from sleuth.adapter.replica import Replica
from sleuth.memory.runs.requests import RunRequest
from sleuth.settings import load_settings
from tests.support.server import frames_of, wait_until

pytestmark = pytest.mark.anyio

HERON = "How many messages does the Heron queue hold?"
CHAT = {"model": "sleuth", "stream": True, "messages": [{"role": "user", "content": HERON}]}
TEMPORARY = {"X-OpenWebUI-Chat-Id": "temporary:socket"}


@pytest.fixture
async def replica(outside, script, monkeypatch):
    monkeypatch.setattr("sleuth.adapter.health.STORE_SECONDS", 1)
    for name, value in outside.model.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("SLEUTH_ALLOW_HOSTS", outside.web.host)
    settings = load_settings(searxng_url=outside.web.url, lease_seconds=1, memory_model="none")
    async with Replica.open(settings, server=True) as opened:
        yield opened
        script.release()


@pytest.fixture
async def http(replica):
    transport = httpx.ASGITransport(make_app(replica))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        yield client


@contextmanager
def locked(replica):
    with closing(sqlite3.connect(replica.settings.sandbox_path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def full(replica):
    """SQLite's own limit on the file, with the error of a full disk at any write that grows it."""
    engine = replica.services.stores.engine
    with closing(sqlite3.connect(replica.settings.sandbox_path)) as other:
        other.execute("VACUUM")

    def limit(database, *_):
        database.execute("PRAGMA max_page_count = 1")

    event.listen(engine, "checkout", limit)
    yield
    event.remove(engine, "checkout", limit)
    engine.dispose()


@contextmanager
def nearly_full(replica):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
        yield


async def eventually(condition):
    await asyncio.to_thread(wait_until, condition, "the server")


@pytest.mark.parametrize("outage", [locked, full, nearly_full])
async def test_an_outage_is_reported_and_passes(replica, http, monkeypatch, outage):
    monkeypatch.setattr("sleuth.adapter.replica.START_SECONDS", 1)
    with outage(replica):
        health = await http.get("/health")
        assert (health.status_code, health.json()["status"]) == (503, "down")
        for _ in range(2):
            reply = await http.post("/v1/runs", json={"question": "Why? " * 1500})
            assert reply.status_code == 503
            assert "store" in reply.json()["error"]["message"]
    await eventually(lambda: not replica._withdrawals)
    await http.get("/health")  # It may still have the answer to a probe from before.
    assert (await http.get("/health")).json()["store"]["status"] == "ok"
    assert replica.services.memory.runs.newest() == []


async def test_the_first_question_after_a_lock_is_taken(replica, http, monkeypatch):
    monkeypatch.setattr("sleuth.adapter.replica.START_SECONDS", 1)
    with locked(replica):
        assert (await http.post("/v1/runs", json={"question": "Why?"})).status_code == 503
    monkeypatch.setattr("sleuth.adapter.replica.START_SECONDS", 30)
    monkeypatch.setattr("sleuth.adapter.replica.CLEARING_SECONDS", 30)
    run_id = await replica.start(RunRequest(question="hi"))
    assert [run.run_id for run in replica.services.memory.runs.newest()] == [run_id]


async def test_a_store_that_is_only_busy_refuses_no_question(replica, monkeypatch):
    monkeypatch.setattr("sleuth.adapter.replica.START_SECONDS", 1)
    with locked(replica):
        starting = asyncio.create_task(replica.start(RunRequest(question="hi")))
        for _ in range(15):
            await asyncio.sleep(0.1)
            replica._wake("another run, which stored an event")
    assert replica.services.memory.runs.get(await starting).request.question == "hi"


async def test_a_lock_that_outlasts_the_lease_costs_no_run(replica, http, script):
    script.hold_the_writer()
    chat = asyncio.create_task(http.post("/v1/chat/completions", json=CHAT, headers=TEMPORARY))
    await asyncio.to_thread(script.wait_for_the_writer)
    with locked(replica):
        await asyncio.sleep(2)
    await asyncio.sleep(1.5)
    script.release()
    *_, last = frames_of((await chat).iter_lines())
    assert last["sleuth"]["status"] == "answered"


async def test_a_chat_that_closes_in_an_outage_is_purged_after_it(replica, script):
    def refuse(connection):
        raise OperationalError(None, None, sqlite3.OperationalError("disk I/O error"))

    script.hold_the_writer()
    run_id = await replica.start(RunRequest(question=HERON, temporary=True, use_memory=False))
    await asyncio.to_thread(script.wait_for_the_writer)
    runs, engine = replica.services.memory.runs, replica.services.stores.engine
    event.listen(engine, "begin", refuse)
    await replica.leave(run_id, temporary=True)
    event.remove(engine, "begin", refuse)
    await eventually(lambda: not runs.newest())
    assert await replica.checkpointer.aget_tuple({"configurable": {"thread_id": run_id}}) is None


async def test_a_checkpoint_that_does_not_fit_leaves_no_part_and_no_lock(replica):
    place = {"configurable": {"thread_id": "t", "checkpoint_ns": "", "checkpoint_id": "c"}}
    with full(replica), pytest.raises(OperationalError, match="full"):
        await replica.checkpointer.aput_writes(place, [("a", 1), ("b", "x" * 50_000)], "task")
    with locked(replica), replica.services.stores.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT * FROM writes").all() == []
