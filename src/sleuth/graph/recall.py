"""Opens the run and loads, once, what memory holds for this question."""

from asyncio import to_thread
from collections.abc import Sequence

from sleuth.events import PlanEvent
from sleuth.evidence.inert import plain_line
from sleuth.graph import conversation
from sleuth.graph.context import Visit
from sleuth.graph.gathering import as_evidence, evidence_budget
from sleuth.graph.state import Recollections, State
from sleuth.graph.toolkit import tool_context
from sleuth.graph.wording import counted
from sleuth.memory.log import ToolRun
from sleuth.memory.summary import Turn

MOST_PAGES = 6
CONVERSATION_SHARE = 0.1
FOLD_AT = 0.8


async def recall(visit: Visit) -> State:
    question = visit.request.question.strip()
    turns = await to_thread(_turns, visit)
    recalled = Recollections(
        conversation=[],
        facts=[],
        tool_runs=[],
        lessons=[],
        lesson_ids=[],
        summary_id="",
        has_documents=False,
        answered_before=False,
        suffices=False,
        pages=0,
    )
    focus = conversation.focus_of(question, turns)
    update = State(question=question, focus=focus, recalled=recalled)
    update["mode"] = "model" if visit.services.models else "extractive"
    if reply := conversation.direct_reply(question, turns):
        return {**update, "reply": reply, "chatting": True}

    visit.warnings += visit.services.catalog.warnings
    await to_thread(_recall_person, visit, turns, recalled)
    if visit.request.remembers_user:
        tool_runs = await to_thread(_recall_workflow, visit, focus, recalled)
        if visit.request.web:
            update.update(await _recall_pages(visit, focus, tool_runs, recalled))
    if description := _describe(recalled):
        await visit.emit(PlanEvent(description=description))
    return update


def _turns(visit: Visit) -> list[Turn]:
    request = visit.request
    if request.history is not None:
        return [Turn(*turn) for turn in request.history]
    if request.thread and request.remembers_user:
        return visit.memory.conversations.turns(request.user, request.thread)
    return []


def _recall_person(visit: Visit, turns: Sequence[Turn], recalled: Recollections) -> None:
    request, memory, summary = visit.request, visit.memory, ""
    recalled["has_documents"] = not request.docs and memory.documents.has_any(request.user)
    if request.remembers_user and visit.services.models:
        thread = request.thread if _thread_is_current(visit, turns) else None
        person = memory.conversations.recall(request.user, thread, request.question)
        summary = person.summary
        recalled["facts"] = [plain_line(fact, 300) for fact in person.facts]

    budget = int(visit.settings.context_tokens * CONVERSATION_SHARE * FOLD_AT)
    rendered = conversation.render(turns)
    recalled["conversation"] = conversation.recent(rendered, budget)
    if recalled["conversation"] != rendered:
        stored = memory.folded.store(request.user, visit.run.lease.run_id, "\n\n".join(rendered))
        recalled["summary_id"] = stored
        recalled["conversation"] = [
            conversation.pointer(stored, turns, summary, budget // 3),
            *conversation.recent(rendered, budget * 2 // 3),
        ]


def _thread_is_current(visit: Visit, turns: Sequence[Turn]) -> bool:
    """False when the stored thread, and so its summary, has turns that the client edited away."""
    request = visit.request
    if request.history is None or not request.thread:
        return True
    stored = visit.memory.conversations.turns(request.user, request.thread)
    return [turn.question for turn in stored] == [turn.question.strip() for turn in turns]


def _recall_workflow(visit: Visit, focus: str, recalled: Recollections) -> list[ToolRun]:
    tool_runs = visit.memory.log.retrieve_similar(visit.request.user, focus)
    recalled["tool_runs"] = [
        f"{plain_line(run.call, 160)} scored {run.score:.1f}" for run in tool_runs
    ]
    if visit.services.models:
        lessons = visit.memory.lessons.recall(visit.request.user, focus)
        recalled["lessons"] = [lesson.text for lesson in lessons]
        recalled["lesson_ids"] = [lesson.lesson_id for lesson in lessons]
    return tool_runs


async def _recall_pages(
    visit: Visit, focus: str, tool_runs: Sequence[ToolRun], recalled: Recollections
) -> State:
    """Rank remembered pages afresh for this question. Evidence is reused; an answer never is."""
    findings, user = visit.memory.findings, visit.request.user
    cited_before = await to_thread(findings.for_question, user, focus)
    urls = [passage.url for passage in cited_before]
    if not urls:
        urls += [passage.url for passage in await to_thread(findings.search, user, focus)]
        urls += [url for run in tool_runs if run.score > 0 for url in run.urls]
    if not (urls := list(dict.fromkeys(urls))[:MOST_PAGES]):
        return {}

    context = tool_context(visit)
    pages = await visit.services.web.reread(urls, context)
    visit.counts.update(downloads=pages.downloads)
    selection = await to_thread(
        visit.services.selector.select, focus, pages.passages, budget_tokens=evidence_budget(visit)
    )
    if selection.verdict == "absent":
        return {}

    unchanged = {passage.url for passage in pages.passages if passage.from_memory}
    recalled["answered_before"] = bool(cited_before) and unchanged.issuperset(urls)
    is_follow_up = focus != visit.request.question.strip()
    wants_news = context.page_max_age < visit.settings.page_max_age
    recalled["pages"] = len({passage.url for passage in selection.passages})
    recalled["suffices"] = not (visit.request.deep or wants_news) and (
        recalled["answered_before"] or (selection.verdict == "sufficient" and not is_follow_up)
    )
    if recalled["suffices"]:
        visit.counts.update(reused_pages=pages.reused_pages)
        visit.warnings += pages.warnings
    return State(
        evidence=[as_evidence(passage) for passage in selection.passages],
        verdict="sufficient" if recalled["suffices"] else "uncertain",
        open_parts=list(selection.open_parts),
    )


def _describe(recalled: Recollections) -> str:
    counts = {
        "page": recalled["pages"],
        "tool run": len(recalled["tool_runs"]),
        "lesson": len(recalled["lessons"]),
        "fact": len(recalled["facts"]),
    }
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return f"Recalled {', '.join(parts)}" if parts else ""
