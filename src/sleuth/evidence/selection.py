"""Choose the passages that the writer sees, and say whether they answer the question."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from langchain_core.embeddings import Embeddings

from sleuth.evidence.passage import Passage
from sleuth.evidence.tokens import count_tokens
from sleuth.evidence.words import terms


@dataclass(frozen=True)
class Selection:
    passages: list[Passage]
    """Best first."""
    verdict: Literal["sufficient", "uncertain", "absent"]
    missing: list[str]
    """The parts or subjects of the question that the evidence does not cover."""


def question_parts(question: str) -> list[str]:
    return [question]


class Selector:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings

    def select(
        self,
        question: str,
        passages: Sequence[Passage],
        *,
        budget_tokens: int = 1200,
        queries: Sequence[str] = (),
    ) -> Selection:
        wanted = set(terms(" ".join([question, *queries])))
        found = [wanted.intersection(terms(f"{p.title} {p.quoted}")) for p in passages]
        spread = Counter(term for held in found for term in held)
        scores = [sum(math.log(1 + len(found) / spread[t]) for t in held) for held in found]
        chosen: dict[str, Passage] = {}
        for score, passage in sorted(zip(scores, passages, strict=True), key=lambda x: -x[0]):
            cost = count_tokens(passage.quoted) + count_tokens(passage.title)
            if score and cost <= budget_tokens and passage.text not in chosen:
                chosen[passage.text] = passage
                budget_tokens -= cost
        if not chosen:
            return Selection([], "absent", [question])
        return Selection(list(chosen.values()), "uncertain", [])
