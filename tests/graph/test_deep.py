"""Deep research: parallel sub-questions, a round for gaps, an audit, and approval."""

import json

import pytest

from sleuth import Agent, UsageError
from tests.support.model_server import HttpError
from tests.support.quill import LATENCY, PARAMETERS
from tests.support.research import call, plan, prompt_of, requests_for

TASK = "Survey Quill's speed and limits, and write a brief."
UNKNOWN = "What does the Zorblax licence cost?"
REPORT = (
    "# Quill\n\nThe median commit latency of Quill is 12 ms. "
    "Quill allows 32,766 bound parameters in one statement."
)
OBJECTION = json.dumps({"problems": ["The limits are left out."]})


def searching(*queries):
    return plan(*(call("web_search", query=query) for query in queries))


def test_a_gap_gets_a_second_round_and_is_stated_if_it_stays(web, scripted, ask):
    rounds = [searching(LATENCY, PARAMETERS, UNKNOWN), searching("Zorblax price"), plan()]
    model = scripted(plan=rounds, write=REPORT)
    answer = ask(TASK, deep=True)
    assert answer.status == "answered"
    assert {source.url for source in answer.sources} == {f"{web.url}/latency", f"{web.url}/limits"}
    assert f"Gaps:\n{UNKNOWN}" in prompt_of(requests_for(model, "plan")[1])
    assert web.searches[-1] == "Zorblax price"
    assert answer.answer.startswith("# Quill")
    assert answer.answer.endswith(f"No source answered:\n- {UNKNOWN}")


def test_the_draft_is_held_back_until_the_audit_is_content(web, scripted, ask):
    model = scripted(
        plan=searching(LATENCY, PARAMETERS),
        write=["Commits are flushed by a component called Inkwell.", REPORT],
        audit=[OBJECTION, '{"problems": []}'],
    )
    answer = ask(TASK, deep=True)
    assert "Inkwell" not in answer.answer
    assert "32,766" in answer.answer
    assert "The limits are left out." in prompt_of(requests_for(model, "write")[1])
    assert answer.warnings == []


def test_revisions_are_bounded_and_the_objections_stay(web, scripted, ask):
    model = scripted(plan=searching(LATENCY, PARAMETERS), write=REPORT, audit=OBJECTION)
    answer = ask(TASK, deep=True)
    assert len(requests_for(model, "write")) == 3
    assert answer.answer.count("12 ms") == 1
    assert answer.warnings == ["The audit still objects: The limits are left out."]


@pytest.mark.parametrize("reply", ["Looks fine to me!", HttpError(400, "no")], ids=str)
def test_a_failed_audit_is_not_taken_for_approval(web, scripted, ask, reply):
    scripted(plan=searching(LATENCY, PARAMETERS), write=REPORT, audit=reply)
    assert any("not audited" in warning for warning in ask(TASK, deep=True).warnings)


@pytest.mark.parametrize("edit", [None, [PARAMETERS]])
def test_the_plan_can_be_approved_or_edited_later(web, scripted, ask, edit):
    scripted(plan=searching(LATENCY))
    waiting = ask(TASK, deep=True, approve_plan=True)
    assert (waiting.status, waiting.plan, web.searches) == ("waiting", [LATENCY], [])
    with Agent() as agent:
        with pytest.raises(UsageError, match="list of 1 to"):
            agent.resume(waiting.run_id, plan=[" "])
        assert agent.resume(waiting.run_id, plan=edit).status == "answered"
    assert web.searches == (edit or [LATENCY])
