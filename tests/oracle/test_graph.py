"""The whole graph through `sleuth.oracle`, on the driver double."""

import pytest

from sleuth import Agent
from tests.support.oracle_sql import error
from tests.support.quill import LATENCY
from tests.support.research import requests_for

ANSWER = "The median commit latency of Quill is 12 ms [1]."


def test_a_run_is_stored_and_the_next_one_reuses_it(server, web, scripted, ask, tmp_path):
    scripted()
    first, second = ask(LATENCY, thread="t"), ask(LATENCY, thread="u")
    assert first.answer == second.answer == ANSWER
    assert first.warnings == second.warnings == []
    assert second.sources[0].from_memory and second.usage.downloads == 0
    for table in ("checkpoints", "checkpoint_blobs", "tool_runs", "findings", "pages"):
        assert server.query(f"SELECT 1 FROM {table}"), table
    assert not (tmp_path / "state").exists()


def test_files_are_researched_without_a_model(server, ask, tmp_path):
    (tmp_path / "notes.md").write_text("The median commit latency of Quill is 12 ms.\n")
    answer = ask(LATENCY, docs=[tmp_path / "notes.md"])
    assert (answer.status, answer.mode) == ("answered", "extractive") and "12 ms" in answer.answer


@pytest.mark.parametrize("statement", ["INSERT INTO tool_calls", "MERGE INTO checkpoints"])
def test_a_run_that_loses_its_connection_resumes(server, web, scripted, ask, statement):
    def drop_once(sql):
        if web.searches and statement in sql:
            server.before_statement = lambda sql: None
            raise error("ORA-03113", "end-of-file on communication channel")

    model = scripted()
    server.before_statement = drop_once
    failed = ask(LATENCY)
    assert failed.status == "failed" and "connection was lost" in failed.model_dump_json()

    server.restart()
    with Agent() as agent:
        answer = agent.resume(failed.run_id)
    assert (answer.status, answer.answer) == ("answered", ANSWER)
    assert len(web.searches) == len(requests_for(model, "plan")) == 1
    counted = "SELECT success_count FROM tool_registry WHERE tool_name = 'web_search'"
    assert server.query(counted) == [(1,)]


def test_a_plan_waits_for_approval_and_a_new_agent_continues(server, web, scripted, ask):
    scripted()
    waiting = ask(LATENCY, deep=True, approve_plan=True)
    assert waiting.status == "waiting" and not web.searches
    with Agent() as agent:
        assert "12 ms" in agent.resume(waiting.run_id).answer
