"""States that a sandbox server cannot be started in, so the app runs in this process."""

from dataclasses import replace

import httpx
import pytest
from sqlalchemy import create_engine

from sleuth.adapter.app import make_app
from sleuth.adapter.replica import Replica
from sleuth.settings import load_settings

pytestmark = pytest.mark.anyio


@pytest.fixture
async def replica(outside):
    async with Replica.open(load_settings(admin_key="key", searxng_url=outside.web.url)) as opened:
        yield opened


async def call(replica, method, path, **body):
    transport, headers = httpx.ASGITransport(make_app(replica)), {"X-Admin-Key": "key"}
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        return await client.request(method, path, json=body or None, headers=headers)


async def test_production_is_reset_only_by_force(replica):
    production = replica.settings.model_copy(update={"env": "production"})
    replica.services = replace(replica.services, settings=production)
    options = [{}, {"dry_run": True}, {"force": True}]
    replies = [await call(replica, "POST", "/v1/admin/reset", all=True, **each) for each in options]
    assert [reply.status_code for reply in replies] == [403, 200, 200]


async def test_a_store_that_is_down_fails_the_health_check(replica, tmp_path):
    assert (await call(replica, "GET", "/health")).json()["status"] == "ok"
    gone = create_engine(f"sqlite:///{tmp_path}/missing/store.db")
    replica.services = replace(
        replica.services, stores=replace(replica.services.stores, engine=gone)
    )
    reply = await call(replica, "GET", "/health")
    assert reply.status_code == (await call(replica, "HEAD", "/health")).status_code == 503
    assert [reply.json()[part]["status"] for part in ("store", "search")] == ["down", "ok"]


async def test_a_closing_server_starts_no_run(replica):
    replica.closing = True
    assert (await call(replica, "POST", "/v1/runs", question="Why?")).status_code == 503
    assert replica.services.memory.runs.newest() == []


async def test_a_bug_shows_none_of_its_text(replica, monkeypatch):
    def broken(*args):
        raise KeyError("private")

    monkeypatch.setattr(replica.services.memory.runs, "get", broken)
    reply = await call(replica, "GET", "/v1/runs/x")
    assert (reply.status_code, reply.json()["error"]["type"]) == (500, "server_error")
    assert "private" not in reply.text
