"""Runs survive a crash, a cancel and a takeover."""

import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta
from pathlib import Path

import pytest

from sleuth import Agent
from sleuth.agent.runner import Runner
from sleuth.graph.build import NODES
from sleuth.memory.bundle import Memory
from sleuth.schema import now
from sleuth.settings import load_settings
from tests.support.model_server import HttpError
from tests.support.quill import LATENCY
from tests.support.research import closest_sentence, requests_for, search_once

DYING = Path(__file__).parents[1] / "support" / "dying.py"
ANSWER = "The median commit latency of Quill is 12 ms [1]."


@pytest.fixture
def memory(stores):
    return Memory(stores)


def held_once(entered, release):
    """A writer whose first reply waits for `release`."""

    def hold(body):
        entered.set()
        release.wait(60)
        return "Commits are flushed by a component called Inkwell [1]."

    return [hold, closest_sentence]


@pytest.mark.parametrize("node", [node.__name__ for node in NODES])
def test_a_run_killed_at_any_node_resumes_with_nothing_doubled(web, scripted, memory, node):
    model = scripted()
    deep = ["--deep"] if node == "approve" else []
    command = [sys.executable, "-P", DYING, node, "ask", LATENCY, "--thread", "t", *deep]
    killed = subprocess.run(command, capture_output=True, text=True, check=False)
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    (record,) = memory.runs.newest()
    with Agent() as agent:
        answer = agent.resume(record.run_id)
    assert (answer.status, answer.answer) == ("answered", ANSWER)
    # Only the node that was cut short runs twice.
    assert len(requests_for(model, "plan")) == 1 + (node == "plan")
    assert len(web.searches) == 1 + (node == "execute_tool")
    assert len(requests_for(model, "write")) == 1 + (node == "write")
    assert memory.toolbox.records()["web_search"].success_count == 1
    assert len(memory.log.of_run(record.run_id)) == 1
    assert len(memory.conversations.turns("local", "t")) == 1
    kinds = [event.type for event in memory.runs.events(record.run_id)]
    assert [kinds.count(kind) for kind in ("plan", "tool", "source", "text")] == [1, 2, 1, 1]


def test_after_a_takeover_the_old_owner_writes_no_more(web, scripted, memory):
    entered, release = threading.Event(), threading.Event()
    scripted(write=held_once(entered, release))
    with Agent() as old, Agent() as new, ThreadPoolExecutor() as pool:
        first = pool.submit(old.ask, LATENCY)
        assert entered.wait(60)
        answer = new.resume(memory.runs.newest()[0].run_id)
        release.set()
        assert first.result() == answer
    assert answer.answer == ANSWER
    assert memory.runs.events(answer.run_id)[-1].result == answer


def test_leaving_a_stream_cancels_the_run_and_it_can_be_resumed(web, scripted, memory):
    entered, release = threading.Event(), threading.Event()
    scripted(write=held_once(entered, release))
    with Agent() as agent:
        events = agent.stream(LATENCY)
        run_id = next(events).run_id
        assert entered.wait(60)
        events.close()
        release.set()
        assert memory.runs.get(run_id).status == "cancelled"
        assert agent.resume(run_id).answer == ANSWER
    assert len(web.searches) == 1


def test_a_run_that_failed_on_its_settings_resumes_when_they_are_fixed(web, scripted, ask):
    scripted(plan=[HttpError(401, "bad key"), search_once])
    failed = ask(LATENCY)
    assert failed.status == "failed"
    with Agent() as agent:
        assert agent.resume(failed.run_id).answer == ANSWER


@pytest.mark.anyio
async def test_pruning_keeps_the_result(web):
    async with Agent() as agent:
        answer = await agent.aask(LATENCY)
        async with Runner.open(load_settings()) as runner:
            assert await runner.prune(now() - timedelta(days=1)) == 0
            assert await runner.prune(now()) == 1
            assert not runner.services.memory.runs.events(answer.run_id)
            config = {"configurable": {"thread_id": answer.run_id}}
            assert await runner.checkpointer.aget_tuple(config) is None
        assert await agent.aresume(answer.run_id) == answer


@pytest.mark.anyio
async def test_one_agent_serves_sync_and_async_callers_inside_a_running_loop(web):
    with Agent() as agent:
        answers = [agent.ask(LATENCY), *await asyncio.gather(*map(agent.aask, [LATENCY] * 3))]
    assert all("12 ms" in answer.answer for answer in answers)
    assert len({answer.run_id for answer in answers}) == 4


def test_a_program_that_forgets_to_close_its_agent_still_exits(web):
    program = f"import sleuth; print(sleuth.Agent().ask({LATENCY!r}).status)"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120, check=False
    )
    assert (done.returncode, done.stdout) == (0, "answered\n")
    assert "Traceback" not in done.stderr


def test_closing_the_agent_cancels_its_runs_and_frees_their_threads(web, scripted, memory):
    entered, release = threading.Event(), threading.Event()
    scripted(write=held_once(entered, release))
    with ThreadPoolExecutor() as pool:
        with Agent() as agent:
            asking = pool.submit(agent.ask, LATENCY)
            assert entered.wait(60)
        release.set()
        assert wait([asking], timeout=60).done
    assert memory.runs.newest()[0].status == "cancelled"
