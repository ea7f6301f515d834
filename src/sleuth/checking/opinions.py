"""What the reviewing model says of a claim, and how much of it code lets stand."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Literal

from pydantic import BaseModel

from sleuth.checking.attribution import cite
from sleuth.checking.checked import Checked, cited_in, split_bullet, words_of
from sleuth.checking.claims import TOO_LONG, ClaimChecker
from sleuth.checking.conditions import bound, conditions_of, restates_a_condition, was_applied
from sleuth.checking.facts import Fact
from sleuth.checking.language import fold, normalise
from sleuth.checking.names import Name, Vocabulary, is_an_option, is_illustrative
from sleuth.checking.numbers import Figure, agrees, known_figures
from sleuth.checking.quotations import locate
from sleuth.checking.remarks import suggests, vet_links
from sleuth.checking.verdicts import NO_NEW_FACT, STRUCK
from sleuth.checking.working import Working, quoted_figures
from sleuth.events import Support
from sleuth.text.citations import strip_citations
from sleuth.text.escaping import plain_line, plain_text
from sleuth.text.marks import without_marks
from sleuth.text.typed import without_typed

CORRECTED = "the review corrected it"
DOUBTED = "the review found no support for it"
_MOST_QUOTES = 40
_ALIKE = 0.6


class Quote(BaseModel):
    source: int = 0
    words: str


class Opinion(BaseModel):
    claim: int
    quotes: list[Quote] = []
    calculations: list[str] = []
    reason: str = ""
    verdict: Literal["supported", "reasoning", "corrected", "contradicted", "unsupported"]
    corrected: str = ""


def weigh(checker: ClaimChecker, piece: Checked, opinion: Opinion, *, may_correct: bool) -> Checked:
    """The piece with its final verdict. Where the opinion does not verify, code's own stands."""
    sources = checker.evidence.sources
    found = [s for q in opinion.quotes[:_MOST_QUOTES] for s in locate(q.words, q.source, sources)]
    support = list({(each.n, each.quote): each for each in found}.values())
    if opinion.verdict == "supported":
        return _as_supported(checker, piece, support, opinion.calculations)
    if opinion.verdict == "reasoning":
        return _as_reasoning(checker, piece, opinion.calculations)
    reason = plain_line(opinion.reason, 400).rstrip(".") or DOUBTED
    if not piece.is_doubted:
        return replace(piece, text=piece.written, verdict="unverified", reason=reason, support=())
    if opinion.verdict == "corrected" and may_correct and piece.shape != "code":
        corrected = _corrected(checker, piece, opinion, support)
        if corrected and not corrected.is_doubted:
            return corrected
    if opinion.verdict == "contradicted" and support:
        return replace(piece, verdict="withheld", reason=reason, is_contradicted=True)
    return piece if piece.open_facts or piece.is_contradicted else replace(piece, reason=reason)


def _as_supported(
    checker: ClaimChecker, piece: Checked, support: Sequence[Support], calculations: Sequence[str]
) -> Checked:
    if not support or piece.reason == TOO_LONG:
        return piece
    if piece.shape == "code":
        return _as_reasoning(checker, piece, ())
    if piece.reason == STRUCK and piece.verdict == "withheld":
        return replace(piece, verdict="unverified")  # It may be of the past, in other words.
    working = Working(checker, piece, support, calculations)
    left = [
        fact
        for fact in piece.open_facts
        if not _is_shown(checker, fact, support)
        and not _needs_no_source(checker, fact, piece.sentence, support)
        and not working.shows(fact)
    ]
    is_worked_out = any(working.shows(fact) for fact in piece.open_facts)
    if left and is_worked_out and all(isinstance(fact, Figure) for fact in left):
        # The review and some of the arithmetic hold, so the reader gets the rest with a mark.
        values = ", ".join(dict.fromkeys(f"“{fact.text}”" for fact in left))
        return replace(piece, verdict="unverified", reason=f"no calculation gives {values}")
    if any(isinstance(fact, Figure) or fact.kind in ("identifier", "quotation") for fact in left):
        return piece
    if left:  # It may be another name for what the source speaks of, but code cannot tell.
        return replace(piece, verdict="unverified")
    if piece.shape in ("heading", "header"):
        return replace(piece, verdict="supported", reason="", support=(*support,), open_facts=())
    quoted, written = [each.n for each in support], cited_in(piece.written)
    # A citation goes only if code had found that another source holds the claim, too.
    kept = [n for n in written if n in piece.cited or n in quoted]
    if piece.is_doubted and set(quoted).isdisjoint(written):
        kept = []
    text = cite(piece.written, [*kept, *quoted], support)
    return replace(
        piece, text=text, verdict="supported", reason="", support=(*support,), open_facts=()
    )


def _as_reasoning(checker: ClaimChecker, piece: Checked, calculations: Sequence[str]) -> Checked:
    if piece.verdict == "reasoning" or piece.reason == TOO_LONG:
        return piece
    if piece.verdict == "supported" and cited_in(piece.written):
        return piece
    working = Working(checker, piece, (), calculations)
    new = [f for f in piece.open_facts if not checker.asked.holds(f) and not working.shows(f)]
    new = [f for f in new if isinstance(f, Name) or not suggests(words_of(piece.text), f.text)]
    exact = [f for f in new if isinstance(f, Figure) or is_an_option(f, piece.sentence)]
    values = [f for f in new if f in exact or f.kind != "identifier"]
    if piece.is_contradicted and (new or not piece.open_facts):
        return piece
    # It may be a suggestion that code cannot recognise: shown, but never under a citation.
    if exact and piece.cited:
        return piece
    if values:
        return replace(piece, verdict="unverified")
    if piece.shape == "code" and piece.is_doubted:
        return replace(piece, verdict="reasoning", reason="example code")
    text = piece.written
    return replace(
        piece, text=text, verdict="reasoning", reason=NO_NEW_FACT, support=(), open_facts=()
    )


def _corrected(
    checker: ClaimChecker, piece: Checked, opinion: Opinion, support: Sequence[Support]
) -> Checked | None:
    line = " ".join(without_marks(plain_text(opinion.corrected)).split())
    if piece.bullet.strip():
        line = split_bullet(line)[1]
    line = vet_links(line, {n: s.url for n, s in checker.evidence.sources.items()}, ())[0]
    keeps_shape = line.count("|") == piece.text.count("|") or piece.shape not in ("row", "header")
    if not words_of(line) or not keeps_shape or "```" in line:
        return None
    if strip_citations(line) == strip_citations(piece.text).strip():
        return None
    checked = checker.check_again(piece, line + piece.text[len(piece.text.rstrip()) :])
    if checked.is_doubted or checked.verdict == "supported":
        checked = _as_supported(checker, checked, support, opinion.calculations)
    return replace(checked, reason=CORRECTED) if checked.verdict == "supported" else checked


def _is_shown(checker: ClaimChecker, fact: Fact, support: Sequence[Support]) -> bool:
    evidence = checker.evidence
    if isinstance(fact, Name):
        words = "\n".join(without_typed(evidence.sources[s.n].url, s.quote) for s in support)
        return checker.asked.holds(fact) or _is_named(fact, normalise(words))
    quoted = quoted_figures(checker, support)
    # A quotation that stops short of a unit must not shed it, so the whole statement decides.
    sources = {each.n for each in support}
    holders = [s for s in evidence.holders(fact) if s.source in sources]
    if holders and any(agrees(fact, k, s.units) for k in quoted for s in holders):
        return True
    return checker.asked.is_the_users(fact)


def _needs_no_source(
    checker: ClaimChecker, fact: Fact, sentence: str, support: Sequence[Support]
) -> bool:
    """Whether it is a placeholder, a label such as Q3, or the user's condition on the quote."""
    if isinstance(fact, Name):
        return is_illustrative(fact, sentence) or bool(re.fullmatch("[QH][1-4]", fact.text))
    if not checker.asked.gave(fact):
        return False
    for each in support:
        source = checker.evidence.sources[each.n]
        if was_applied(fact, sentence, source):
            return True
        if any(agrees(fact, typed) for typed in known_figures(source.title)):
            continue  # A query has it, but not as this condition.
        if conditions_of(source) and restates_a_condition(fact, sentence, checker.asked):
            return True  # The query may count in cents, or by dates.
        compared = known_figures(normalise(without_typed(source.url, each.quote)))
        if bound(fact, sentence) and any(k.kind in (fact.kind, "count") for k in compared):
            return True
    return False


def _is_named(name: Name, quoted: str) -> bool:
    """Whether the quoted words have it, or a name that is spelled much like it."""
    if name.kind in ("identifier", "quotation") or " " in name.text:
        return Vocabulary(quoted).holds(name)
    word = fold(name.text)
    return Vocabulary(quoted).holds(name) or any(
        other[0].isupper() and SequenceMatcher(None, word, fold(other)).ratio() >= _ALIKE
        for other in quoted.split()
    )
