"""Which sources a claim cites, and the words in them that support it."""

import re
from collections.abc import Mapping, Sequence

from sleuth.checking.facts import Lookup
from sleuth.checking.language import content_terms
from sleuth.checking.numbers import Figure
from sleuth.checking.support import Statement
from sleuth.events import Support
from sleuth.text.citations import Citation, find_citations, markers, rewrite_citations

_BOLD_LABEL = re.compile(r"\*\*[^*\d]{1,80}[.:]\*\* +")
"""It opens a step or a paragraph, whose text goes on to cite."""
MOST_QUOTES = 5
ENOUGH = 0.3
"""The share of a claim that a further quote must add."""
MOST_OPERAND_QUOTES = 12

Parts = Mapping[int, frozenset[str]]
"""Sources that are cited for a part of a claim, such as one cell of a row, with its wording."""


def cited_parts(lookup: Lookup, text: str) -> Parts:
    """Among several citations, each speaks for the words before it, if its source fits those."""
    before = _wording_before_citations(text)
    parts: dict[int, frozenset[str]] = {}
    for citation, wording in before.items() if len(before) > 1 else ():
        fit = _fit(lookup, wording)
        best = max(fit.values(), default=0)
        parts |= {n: wording for n in citation.numbers if fit.get(n, 0) * 2 >= best > 0}
    return parts


def _wording_before_citations(text: str) -> dict[Citation, frozenset[str]]:
    before, start = {}, 0
    for citation in find_citations(text):
        before[citation] = content_terms(text[start : citation.start])
        start = citation.end
    return before


def _fit(lookup: Lookup, wording: frozenset[str]) -> dict[int, int]:
    """For each source, the most words that one of its statements shares."""
    fit = dict.fromkeys(lookup.evidence.terms, 0)
    for statement in lookup.evidence.closest(wording):
        fit[statement.source] = max(fit[statement.source], len(statement.shared(wording)))
    return fit


def choose_sources(lookup: Lookup, wording: frozenset[str], parts: Parts) -> list[int]:
    """The writer's citations stand, unless one fails the claim and another source clearly holds it.

    Further sources are added for the facts that those lack.
    """
    fit = _fit(lookup, wording)
    best = max(fit.values(), default=0)
    # What the question names needs no citation of its own.
    own = [ns for fact, ns in lookup.found.items() if not lookup.asked.holds(fact)]
    is_clear = not lookup.translated and best >= 0.6 * len(wording)

    def fails(n: int) -> bool:
        if any(n in holders for holders in own):
            return False
        if own and len(lookup.cited) == 1:
            # A name turns up on many a page, so it takes a better fit than a figure does.
            lead = 0 if any(isinstance(fact, Figure) for fact in lookup.found) else 1
            holding = [other for other in fit if all(other in ns for ns in own)]
            return any(fit[other] >= fit[n] + lead for other in holding)
        return is_clear and fit[n] * 2 < best

    chosen = [n for n in lookup.cited if n in parts or not fails(n)]
    needed = own or ([] if chosen else list(lookup.found.values()))
    while lacking := [holders for holders in needed if holders.isdisjoint(chosen)]:
        chosen.append(max(fit, key=lambda n: (sum(n in ns for ns in lacking), fit[n])))
    chosen += [statement.source for statement in lookup.basis]
    return list(dict.fromkeys(chosen or sorted(fit, key=lambda n: -fit[n])[:1]))


def supporting_words(
    lookup: Lookup, wording: frozenset[str], sources: Sequence[int], parts: Parts
) -> tuple[Support, ...]:
    """The few statements that cover most of the claim's figures and rarer words, best first."""
    candidates = [s for s in lookup.evidence.statements if s.quote and s.source in sources]
    weights = {term: lookup.evidence.rarity(term) for term in wording}
    figures = [fact for fact in lookup.found if isinstance(fact, Figure)]
    held = {s: {figure for figure in figures if s.states(figure)} for s in candidates}
    chosen = [s for s in dict.fromkeys(lookup.basis) if s.quote][:MOST_OPERAND_QUOTES]

    def gain(statement: Statement, taken: Sequence[Statement]) -> float:
        """The share of the claim that it adds. A figure that no other quote has is enough."""
        words = wording.difference(*(each.terms for each in taken))
        own, around = words & statement.terms, words & statement.topic
        share = sum(weights[t] for t in own) + sum(weights[t] for t in around - own) / 3
        share /= sum(weights.values()) or 1
        if held[statement].difference(*(held.get(each, ()) for each in taken)):
            share += ENOUGH
        # A heading often has the words, but it is the text below it that says something.
        return share / 2 if statement.is_heading else share

    for _ in range(MOST_QUOTES if candidates else 0):
        best = max(candidates, key=lambda s: (gain(s, chosen), -len(s.text)))
        if chosen and gain(best, chosen) < ENOUGH:
            break
        chosen.append(best)
    # A further source that is cited for the same thing shows its own words, if it has them.
    for n in sources:
        own = [statement for statement in candidates if statement.source == n]
        if own and all(statement.source != n for statement in chosen):
            best = max(own, key=lambda s: gain(s, ()))
            if gain(best, ()) >= ENOUGH:
                chosen.append(best)
            elif n in parts:
                chosen += [s for s in lookup.evidence.closest(parts[n]) if s in own][:1]
    return tuple(Support(n=statement.source, quote=statement.quote) for statement in chosen)


def cite(text: str, sources: Sequence[int], support: Sequence[Support] = ()) -> str:
    """The text citing exactly these sources, with its own markers left in place where right."""
    citations = find_citations(text)
    added = [n for n in sources if all(n not in citation.numbers for citation in citations)]
    if citations:
        places = {n: _place_of(n, text, support) for n in added}
        return rewrite_citations(
            text,
            lambda c: [n for n in c.numbers if n in sources] + [n for n in added if places[n] == c],
        )
    if not added or _BOLD_LABEL.fullmatch(text):
        return text
    body = text.rstrip()
    end = len(body.rstrip("| ") if body.endswith("|") else body.rstrip(".!?:;,。！？"))
    return f"{text[:end]} {markers(added)}{text[end:]}"


def _place_of(n: int, text: str, support: Sequence[Support]) -> Citation:
    """An added source goes after the part that its quotes bear on, or else last."""
    before = _wording_before_citations(text)
    quoted = content_terms(" ".join(each.quote for each in support if each.n == n))
    return max(reversed(before), key=lambda citation: len(before[citation] & quoted))
