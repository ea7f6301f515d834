"""The earlier turns, and what of them fits a prompt."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sleuth.events import Answer
from sleuth.graph.cited_passages import cited_passages
from sleuth.graph.context import Visit
from sleuth.graph.recheck import COMPARED
from sleuth.memory.conversations.threads import Turn
from sleuth.retrieval.evidence import Evidence, as_passage
from sleuth.text.citations import renumber, strip_citations
from sleuth.text.tokens import clip_tokens, count_tokens, newest_within
from sleuth.text.urls import without_secrets

CARRIED_TURNS = 2
SEARCHED_TURNS = 6
OLDER_TURNS_SHARE = 0.1
LAST_TURN_SHARE = 0.35
"""The last answer is what a follow-up reworks, so it comes whole even if it is a report."""
_SPELLING = re.compile(r"[\\\u200b]")


@dataclass(frozen=True)
class Conversation:
    rendered: list[str]
    summary_id: str
    cited: Evidence
    public: list[int]
    """Places in `rendered` of the turns that are known to rest on public pages alone."""
    subject: str = ""
    """The question of the latest turn whose passages are in `cited`, as it stands alone."""


def stored_turns(visit: Visit) -> list[Turn]:
    """Blocks."""
    request = visit.request
    if request.history is not None:
        return [Turn(*turn) for turn in request.history]
    if request.thread and request.remembers_user:
        return visit.memory.conversations.turns(request.user, request.thread)
    return []


def recall_conversation(visit: Visit, turns: Sequence[Turn], summary: str) -> Conversation:
    """Blocks."""
    if not turns:
        return Conversation([], "", Evidence(), [])
    effort = visit.effort
    stored = {
        at: answer
        for at in range(len(turns))[: -SEARCHED_TURNS - 1 : -1]
        if visit.state["mode"] == "model" and (answer := _stored_answer(visit, turns[at]))
    }
    answers = {at: answer for at, answer in stored.items() if at >= len(turns) - CARRIED_TURNS}
    cited = cited_passages(visit, list(answers.values()))
    numbers = {source.url: n for n, source in cited.sources.items()}

    def render(at: int) -> str:
        text = strip_citations(turns[at].answer)
        if answer := answers.get(at):
            new = {each.n: numbers[each.url] for each in answer.sources if each.url in numbers}
            text = renumber(answer.answer, new)
        return f"User ({at + 1}): {turns[at].question}\nAssistant: {text}"

    *older, last = whole = [render(at) for at in range(len(turns))]
    budget = int(effort.prompt_tokens * OLDER_TURNS_SHARE)
    shown_last = clip_tokens(last, int(effort.prompt_tokens * LAST_TURN_SHARE))
    public = {
        [*older, shown_last][at]
        for at, answer in stored.items()
        # A recheck quotes the sources of an earlier answer, which this one does not list.
        if is_public(answer) and COMPARED not in answer.answer
    }
    subjects = (each.restated or turns[at].question for at, each in answers.items() if each.sources)
    subject = next(subjects, "")

    def showing(texts: list[str], summary_id: str) -> Conversation:
        places = [at for at, text in enumerate(texts) if text in public]
        return Conversation(texts, summary_id, cited, places, subject)

    if shown_last == last and sum(map(count_tokens, older)) <= budget:
        return showing(whole, "")
    folded = visit.memory.folded
    summary_id = folded.store(visit.request.user, visit.run.lease.run_id, "\n\n".join(whole))
    opening = clip_tokens(turns[0].question, 40)
    pointer = f"All {len(turns)} turns are in summary {summary_id}. The first question: {opening}"
    shown = [
        clip_tokens(f"{pointer}\n{summary}".strip(), budget // 3),
        *newest_within(older, budget * 2 // 3),
        shown_last,
    ]
    return showing(shown, summary_id)


def last_researched(visit: Visit) -> Answer | None:
    """The conversation's latest answer that cites anything. Blocks."""
    answers = (_stored_answer(visit, turn) for turn in stored_turns(visit)[::-1][:SEARCHED_TURNS])
    return next((answer for answer in answers if answer and answer.sources), None)


def is_public(answer: Answer) -> bool:
    """One that cites nothing may repeat a private answer, or what is known of the user."""
    return bool(answer.sources) and all(as_passage(s, "").is_public for s in answer.sources)


def _stored_answer(visit: Visit, turn: Turn) -> Answer | None:
    """The result of the run that this turn was. All of its text must agree. Blocks."""
    request = visit.request
    if not request.use_memory:
        return None
    said = _wording(turn.answer)
    alike = [
        (thread, answer)
        for thread, answer in visit.memory.runs.answers_to(request.user, turn.question)
        if said and _wording(answer.answer) == said
    ]
    own = [answer for thread, answer in alike if thread == request.thread]
    # A chat with no id has no thread at its first turn, and a user may copy a chat of their own.
    copied = [answer for thread, answer in alike if thread is None or request.personal]
    return next(iter(own or copied), None)


def _wording(answer: str) -> str:
    """A client's copy has other citation numbers, escapes and spacing, and no secret in a link."""
    unescaped = _SPELLING.sub("", html.unescape(answer))
    return "".join(without_secrets(strip_citations(unescaped)).split())
