"""By which run a search provider and a host that keep failing are no longer tried first.

The first provider always answers 503. The second searches docweb, and puts a page of a host that
always answers 503 at the top. Each run has a new agent, so only the store can carry what is learnt.
"""

import json
from functools import partial
from unittest.mock import patch

from benchmarks.cost.bench import Bench, Row
from benchmarks.cost.report import print_table, progress, where
from benchmarks.cost.reuse import ARMS
from sleuth import Agent
from sleuth.tools.web import Web
from tests.support.web import FakeWeb, Reply, Request

DOWN = Reply("Down", 503, "text/plain")


def run(bench: Bench) -> list[Row]:
    rows = [row for arm in ARMS for row in _runs(bench, arm)]
    print_table(
        {
            "Failing": name,
            "Run": arm,
            "Requests to it, run by run": ", ".join(str(row[name]) for row in runs),
            "No longer tried first": _spared_from(runs, name),
        }
        for name in ("provider", "host")
        for arm in ARMS
        for runs in [where(rows, arm=arm)]
    )
    return rows


def _spared_from(runs: list[Row], name: str) -> str:
    """A run that made no search had no occasion to try it, and so does not count."""
    last_tried = max((row["run"] for row in runs if row[name]), default=0)
    spared = [row["run"] for row in runs if row["run"] > last_tried and row["searched"]]
    return f"from run {spared[0]}" if spared else f"not in {len(runs)} runs"


def _runs(bench: Bench, arm: str) -> list[Row]:
    with FakeWeb() as provider, FakeWeb() as host, FakeWeb() as working:

        def search(request: Request) -> Reply:
            broken = {"url": host.route(f"/page-{len(working.searches)}", DOWN), "title": "Page"}
            hits = bench.web.search(json.loads(request.body)["query"])
            return Reply.json({"results": [broken, *hits]})

        provider.route("/search", DOWN)
        working.route("/search", search)
        settings = bench.settings()
        settings |= {
            "search": "searxng,tavily",
            "searxng_url": provider.url,
            "tavily_api_key": "unused",
            "allow_hosts": f"{settings['allow_hosts']},{host.host}",
        }
        rows = []
        with patch("sleuth.agent.services.Web", partial(Web, base_urls={"tavily": working.url})):
            for number, question in enumerate(bench.sample, 1):
                searches = len(working.searches)
                with Agent(**settings) as agent:
                    # A search that reads every hit reaches the last one too.
                    row = bench.ask(agent, question, memory=ARMS[arm], effort="low")
                bench.add_late_upkeep(row)
                row |= {"arm": arm, "run": number, "searched": len(working.searches) > searches}
                for name, server in (("provider", provider), ("host", host)):
                    row[name] = len(server.requests)
                    server.requests.clear()
                rows.append(row)
                progress(arm, row)
    return rows
