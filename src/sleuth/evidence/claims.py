"""The claim check: is what a sentence states in the passages that it cites?"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sleuth.evidence.citations import find_citations, renumber, strip_citations

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


@dataclass(frozen=True)
class Checked:
    text: str
    cited: tuple[int, ...]
    problems: tuple[str, ...]
    is_claim: bool


class ClaimChecker:
    def __init__(
        self,
        question: str,
        sources: Mapping[int, Sequence[str]],
        *,
        urls: Mapping[int, str] = {},
        context: str = "",
    ) -> None:
        self._numbers = {
            n: set(_NUMBER.findall(" ".join(texts).replace(",", "")))
            for n, texts in sources.items()
        }

    def check(self, piece: str) -> Checked:
        text = renumber(piece, {n: n for n in self._numbers})
        cited = tuple(dict.fromkeys(n for found in find_citations(text) for n in found.numbers))
        known = {value for n in cited or self._numbers for value in self._numbers[n]}
        bare = strip_citations(text).strip()
        problems = tuple(n for n in _NUMBER.findall(bare.replace(",", "")) if n not in known)
        return Checked(text, cited, problems, bool(bare) and bare[0] != "#" and bare[-1] != ":")
