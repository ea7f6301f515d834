"""Code's verdict on one sentence or row, once its facts have been looked up."""

import re
from collections.abc import Sequence

from sleuth.checking.attribution import choose_sources, cite, cited_parts, supporting_words
from sleuth.checking.checked import Checked
from sleuth.checking.conditions import bound, was_applied
from sleuth.checking.facts import Fact, Lookup
from sleuth.checking.language import content_terms
from sleuth.checking.names import Name, Vocabulary, is_illustrative
from sleuth.checking.numbers import Figure, changes
from sleuth.checking.remarks import suggests, supposes
from sleuth.checking.wording import DOUBTFUL, novelty

NO_SOURCE = "no source says this"
NEW_WORDING = "much of its wording is in no source"
TRANSLATED = "it is in another language than its source, and has no figure or name to compare"
REVERSED = "the source says the opposite"
STRUCK = "the source has struck this out"
NO_NEW_FACT = "it states no new fact"
GIVEN = "it repeats what was given"

_OF_THE_PAST = re.compile(
    r"(?i)\b(?:was|were|used to|down from|old|former(?:ly)?|previous(?:ly)?|original(?:ly)?|struck"
    r"|crossed)\b"
)
_SMALL_WORD = re.compile(r"(?i)\b(?:an?|the|of|that)\b")
_OPEN = re.compile(r"(?i)\W*(?:what|which|who|where)\b")


def judge(text: str, lookup: Lookup, question: str) -> Checked:
    as_cited = cite(text, lookup.cited)
    if open_facts := lookup.missing or lookup.misplaced():
        return refuse(as_cited, lookup, open_facts)
    struck = [fact for fact in lookup.found if lookup.evidence.strikes_out(fact, lookup.wording)]
    if any(isinstance(fact, Figure) and _is_current(fact, lookup) for fact in struck):
        return Checked(as_cited, "withheld", STRUCK, is_contradicted=True)
    if struck or lookup.evidence.strikes_out_wording(lookup.wording):
        return Checked(as_cited, "unverified", STRUCK, is_contradicted=True)
    if lookup.evidence.reverses(lookup.sentence, lookup.wording):
        return Checked(as_cited, "withheld", REVERSED, is_contradicted=True)
    wording = lookup.wording
    if len(wording) < 3 or lookup.translated:
        wording |= content_terms(question)
    has_facts = any(not lookup.asked.holds(fact) for fact in lookup.found)
    if reason := _doubt_of_wording(lookup, wording, question, has_facts=has_facts):
        return Checked(as_cited, "unverified", reason)
    if lookup.repeated and not has_facts and not lookup.cited:
        return Checked(as_cited, "reasoning", GIVEN)
    parts = cited_parts(lookup, text)
    sources = choose_sources(lookup, wording, parts)
    support = supporting_words(lookup, wording, sources, parts)
    if not support:
        return Checked(as_cited, "unverified", NO_SOURCE)
    return Checked(cite(text, sources, support), "supported", support=support)


def _is_current(figure: Figure, lookup: Lookup) -> bool:
    """Whether the sentence gives it as holding now, unlike "was 49", "from 49 to 29", "not 49"."""
    replaced = [old for old, _ in changes(lookup.sentence, lookup.figures)]
    return not (_OF_THE_PAST.search(lookup.sentence) or figure in replaced or lookup.denies(figure))


def refuse(text: str, lookup: Lookup, open_facts: Sequence[Fact]) -> Checked:
    """Withheld for a value that is invented or refuted. A lesser doubt leaves it unverified."""
    rivals = [
        (fact.text, rival)
        for fact in open_facts
        if isinstance(fact, Figure)
        and not suggests(lookup.sentence, fact.text)
        and (rival := lookup.evidence.rival(fact, lookup.figures, lookup.wording))
    ]
    values = ", ".join(f"“{value}”" for value in _as_written(open_facts, lookup.sentence))
    is_misplaced = not lookup.missing
    if len(rivals) == len(open_facts):
        reason = "; ".join(f"the source has “{theirs}”, not “{ours}”" for ours, theirs in rivals)
    elif is_misplaced or all(_is_elsewhere(fact, lookup) for fact in open_facts):
        reason = f"the sources give {values} for something else"
    else:
        reason = f"no source has {values}"
    is_contradicted = bool(rivals) or is_misplaced
    is_grave = is_contradicted or not all(_is_harmless(fact, lookup) for fact in open_facts)
    return Checked(
        text,
        "withheld" if is_grave else "unverified",
        reason,
        open_facts=tuple(open_facts),
        sentence=lookup.sentence,
        is_contradicted=is_contradicted,
    )


def _is_harmless(fact: Fact, lookup: Lookup) -> bool:
    """Whether a fact that no source has may well be the writer's own count, example or spelling."""
    if isinstance(fact, Figure):
        if suggests(lookup.sentence, fact.text):
            return True
        if lookup.asked.gave(fact) and (
            bound(fact, lookup.sentence)
            or any(was_applied(fact, lookup.sentence, s) for s in lookup.evidence.sources.values())
        ):
            return True
        if not lookup.cited and (
            _is_elsewhere(fact, lookup) or supposes(lookup.sentence, fact.text)
        ):
            return True
        is_a_few = fact.text.isalpha() and not fact.unit and all(v <= 10 for v in fact.values)
        return lookup.asked.is_the_users(fact) or (is_a_few and not fact.dates)
    if fact.kind == "identifier":
        return is_illustrative(fact, lookup.sentence)
    if lookup.asked.holds(fact):
        return not lookup.is_said_of_another()
    if fact.kind == "quotation":
        return (fact.text.isascii() and fact.text.isalpha()) or _is_loosely_quoted(fact, lookup)
    vocabularies = lookup.evidence.vocabularies.values()
    # "Barack Obama" is a longer form of a bare "Obama", but not of "Michelle Obama".
    following = next((name for name in lookup.found if name.start == fact.end + 1), None)
    if fact.kind == "name" and isinstance(following, Name) and following.kind == "name":
        is_bare = not any(words.has_a_name_before(following.text) for words in vocabularies)
        if is_bare and lookup.sentence[fact.end] == " ":
            return True
    return any(words.has_a_form_of(fact) for words in vocabularies)


def _is_loosely_quoted(quotation: Name, lookup: Lookup) -> bool:
    """Whether a statement has its words but for an article or an "of"."""
    words = Name(_SMALL_WORD.sub("", quotation.text), 0, 0, "quotation")
    closest = lookup.evidence.closest(content_terms(quotation.text))[:3]
    return any(Vocabulary(_SMALL_WORD.sub("", s.text)).holds(words) for s in closest)


def _is_elsewhere(fact: Fact, lookup: Lookup) -> bool:
    """Whether a source states the figure, though among other words than the sentence's."""
    return isinstance(fact, Figure) and any(s.states(fact) for s in lookup.evidence.holders(fact))


def _doubt_of_wording(
    lookup: Lookup, wording: frozenset[str], question: str, *, has_facts: bool
) -> str:
    terms = lookup.evidence.terms.values()
    shared = max((len(wording & known) for known in terms), default=0)
    if lookup.translated:
        is_anchored = has_facts or any(len(lookup.wording & known) >= 2 for known in terms)
        return "" if is_anchored else TRANSLATED
    if not has_facts:
        news = lookup.wording - lookup.asked.terms
        # The question's own words, with an answer that no source has.
        is_unknown = news and all(news.isdisjoint(known) for known in terms)
        if is_unknown and (len(news) >= 3 or _OPEN.match(question)):
            return NO_SOURCE
        if not shared and not lookup.repeated:
            return NO_SOURCE
    return NEW_WORDING if novelty(lookup) > DOUBTFUL else _other_measure(lookup)


def _other_measure(lookup: Lookup) -> str:
    """For a statement that is repeated word for word, but with "5 rods" for its "5 chains"."""
    for figure in lookup.figures:
        noun = "".join(re.findall(r"\A [a-z]+", lookup.sentence[figure.end :]))
        ours = content_terms(noun)
        if not figure.counts_things or any(ours <= ts for ts in lookup.evidence.terms.values()):
            continue
        for holder in lookup.evidence.holders(figure):
            theirs = [k for k in holder.figures if k.values == figure.values]
            is_copy = len(lookup.wording) > 2 and lookup.wording - ours <= holder.terms
            if is_copy and theirs and all(k.unit or k.symbol or k.counts_things for k in theirs):
                return f"the source gives {figure.text}, but not of “{noun.strip()}”"
    return ""


def _as_written(facts: Sequence[Fact], sentence: str) -> list[str]:
    """With the words of one name together."""
    spans: list[tuple[int, int]] = []
    for fact in sorted(facts, key=lambda fact: fact.start):
        end = max(fact.end, fact.start + len(fact.text))
        if spans and fact.start <= spans[-1][1] + 1:
            spans[-1] = (spans[-1][0], max(spans[-1][1], end))
        else:
            spans.append((fact.start, end))
    return list(dict.fromkeys(sentence[start:end] for start, end in spans))
