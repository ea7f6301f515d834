"""The passages behind the last answers, which a follow-up has at hand."""

from collections.abc import Callable, Sequence

from sleuth.checking.language import content_terms
from sleuth.events import Answer, Source
from sleuth.graph.context import Visit
from sleuth.retrieval.evidence import Evidence, Excerpt, as_passage

_LONGEST_HEADING = 200


def cited_passages(visit: Visit, answers: Sequence[Answer]) -> Evidence:
    """The fullest form that fits. A report cites too much for any but the last. Blocks."""
    room = visit.effort.evidence_tokens * 2 // 3
    for choose in (_bearing_on_claims, _quoted, _quotes_alone):
        evidence = _gather(visit, answers, choose)
        if evidence.tokens <= room:
            return evidence
    return evidence.within(room)


def _gather(
    visit: Visit, answers: Sequence[Answer], choose: Callable[[Answer, Source], list[str]]
) -> Evidence:
    excerpts: dict[tuple[str, str], Excerpt] = {}
    for answer in answers:
        for source in answer.sources:
            for ordinal, text in enumerate(choose(answer, source) or source.passages):
                passage = as_passage(source, text, ordinal)
                # Callers with no identity share a user name, and so may share only what is public.
                may_see = visit.request.personal or passage.is_public
                if may_see and visit.request.limits.allows(passage):
                    excerpts.setdefault((source.url, text), Excerpt(passage, need=source.url))
    passages = [excerpt.passage for excerpt in excerpts.values()]
    current = set(visit.memory.outdated.without(visit.request.user, passages))
    excerpts = {key: each for key, each in excerpts.items() if each.passage in current}
    extents = dict.fromkeys((url for url, _ in excerpts), "what an earlier answer cited")
    return Evidence(list(excerpts.values()), extents)


def _bearing_on_claims(answer: Answer, source: Source) -> list[str]:
    """A claim can join two facts and quote one, so a passage with its other words comes too."""
    terms = {text: content_terms(text) for text in source.passages}
    chosen = set(_quoted(answer, source))
    for claim in answer.claims:
        if any(support.n == source.n for support in claim.support):
            wording = content_terms(claim.text)
            lacking = wording.difference(*(terms[text] for text in chosen))
            if fit := {text: len(wording & own) for text, own in terms.items() if lacking & own}:
                chosen.add(max(fit, key=fit.__getitem__))
    return [text for text in source.passages if text in chosen]


def _quoted(answer: Answer, source: Source) -> list[str]:
    quotes = _quotes(answer, source)
    return [text for text in source.passages if any(quote in text for quote in quotes)]


def _quotes_alone(answer: Answer, source: Source) -> list[str]:
    quotes = _quotes(answer, source)
    return [_only(quotes, text) for text in _quoted(answer, source)]


def _quotes(answer: Answer, source: Source) -> list[str]:
    return [each.quote for claim in answer.claims for each in claim.support if each.n == source.n]


def _only(quotes: Sequence[str], text: str) -> str:
    """The supporting words of a passage, under the line that may be its heading."""
    first, *rest = text.split("\n")
    heading = [first] if rest and len(first) <= _LONGEST_HEADING else []
    inside = sorted({quote for quote in quotes if quote in text}, key=text.index)
    kept = [*dict.fromkeys(heading + inside)]
    return "\n".join(a for a in kept if not any(a in b and a != b for b in kept))
