"""Writes the answer: by the model when there is one, otherwise by quoting the evidence."""

from dataclasses import replace

from sleuth.checking.review import Reviewer
from sleuth.events import SummaryEvent
from sleuth.graph.context import Visit
from sleuth.graph.recollection import for_a_writer
from sleuth.graph.release import Release
from sleuth.graph.state import State
from sleuth.llm.client import ChatModel
from sleuth.llm.errors import ModelError
from sleuth.research import Research
from sleuth.retrieval.evidence import Evidence, source_header
from sleuth.text.marks import WITHHELD
from sleuth.writing.drafting import checker_for, draft
from sleuth.writing.gate import Gate
from sleuth.writing.model_writer import ModelWriter
from sleuth.writing.quoting_writer import QUOTING, QuotingWriter, quoted_claims

GAP = "The sources do not answer the rest of the question."


async def write(visit: Visit) -> State:
    state, models = visit.state, visit.services.models
    if state["next"] == "finish":
        return {}
    research, release = await visit.research(), await Release.resume(visit)
    if state["next"] == "reply":
        research = replace(research, evidence=Evidence())
    by_model = models is not None and state["mode"] == "model"
    # A writer that asked for more may have had a part of the answer, so it gets a second turn.
    could_ask = _could_ask_for_more(visit, research)
    has_material = research.evidence or (by_model and not research.outcomes)
    if not has_material or (research.declined and not could_ask):
        return _no_answer(visit, research)
    research = replace(research, may_ask_for_more=could_ask and not _is_last_try(state))
    if not models and research.coverage.level == "absent":
        return State(status="no_evidence", next="finish")

    await visit.emit(SummaryEvent(description="Writing the answer"))
    if not (models and by_model):
        return await _quote(research, release, state["stopped"])
    if release.text.startswith(QUOTING):  # The model had failed before a crash.
        return await _quote(research, release, "the model gave no usable answer")
    if stopped := visit.spent_limit():
        return await _quote(research, release, stopped)
    return await _write_by_model(visit, models.writer, await for_a_writer(visit, research), release)


async def _write_by_model(
    visit: Visit, model: ChatModel, research: Research, release: Release
) -> State:
    reviewer = visit.reviewer() if research.evidence else Reviewer()
    gate = Gate(
        checker_for(research, is_reply=visit.state["next"] == "reply"),
        release.send,
        reviewer,
        earlier=release.text,
        earlier_claims=release.claims,
        headers=[source_header(source) for source in research.evidence.sources.values()],
    )
    prompter, failure = visit.prompter(model), ""
    try:
        await draft(ModelWriter(prompter), research, gate, prompter.time_limit())
    except TimeoutError:
        failure = visit.out_of_time
    except ModelError as error:
        if not (research.evidence or gate.passed):
            raise
        failure = f"the model failed. {error}"

    visit.warnings += reviewer.warnings
    if gate.gave_up:
        failure = failure or "too much of what the model wrote was not in the sources"
    if gate.passed:
        if gate.left_a_gap:
            await release.send_paragraph(GAP)
        return State(status="answered", next="finish", stopped=failure or visit.state["stopped"])
    if failure or (gate.withheld and research.evidence):
        reason = failure or "the sources did not support what the model wrote"
        update = await _quote(research, release, reason)
        if gate.withheld:
            await release.send_paragraph(f"The model's own answer: {WITHHELD}", gate.withheld)
        return update
    return _no_answer(visit, research)


def _no_answer(visit: Visit, research: Research) -> State:
    state = visit.state
    if _is_last_try(state) or (research.outcomes and not research.evidence):
        return State(status="no_evidence", next="finish")
    return State(declined_steps=[*state["declined_steps"], state["step"]], next="plan")


def _is_last_try(state: State) -> bool:
    """A writer's refusal is worth more research, but only once after there has been some."""
    declined = state["declined_steps"]
    return bool(state["stopped"]) or state["step"] in declined or any(declined)


def _could_ask_for_more(visit: Visit, research: Research) -> bool:
    """Evidence can hold one of several things asked, and a remembered page only the subject."""
    searches = sum(research.kind_of(each) == "web_search" for each in research.outcomes)
    has_parts = searches > 1 or (searches == 1 and research.scope == "wide")
    is_remembered = visit.state["recalled"]["saved_search"]
    return (has_parts or is_remembered) and visit.state["planner"] == "model"


async def _quote(research: Research, release: Release, stopped: str) -> State:
    if not research.evidence:
        return State(status="no_evidence", next="finish", stopped=stopped)
    async for paragraph in QuotingWriter().write(research):
        await release.send_paragraph(paragraph, quoted_claims(paragraph, research))
    return State(status="answered", next="finish", mode="extractive", stopped=stopped)
