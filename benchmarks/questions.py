"""The question sets, and how an answer is scored.

docs-questions.jsonl and held-out-questions.jsonl are model-labelled questions about the pages of
docweb. HotpotQA (Yang et al., 2018; CC BY-SA 4.0) is not shipped: its path is an argument.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

DOCS = Path(__file__).with_name("docs-questions.jsonl")
HELD_OUT = Path(__file__).with_name("held-out-questions.jsonl")


@dataclass(frozen=True)
class Question:
    id: str
    topic: str
    kind: str
    text: str
    answers: tuple[tuple[str, ...], ...]
    """Groups of spellings; a right answer holds one of each. Empty if there is no answer."""
    paths: tuple[str, ...]
    """The pages of docweb that hold the answer."""
    paraphrase: "Question | None" = None
    near_miss: "Question | None" = None

    def is_answered_by(self, text: str) -> bool:
        text = " ".join(text.split())
        return bool(self.answers) and all(
            any(_holds(text, spelling) for spelling in group) for group in self.answers
        )

    def is_sourced_by(self, urls: Iterable[str]) -> bool:
        return set(self.paths) <= {unquote(urlsplit(url).path) for url in urls}


def _holds(text: str, spelling: str) -> bool:
    """On word boundaries, and not as part of a longer number: 15 is not in 15.2 or 3.15."""
    pattern = rf"(?<!\w)(?<!\d[.,]){re.escape(spelling)}(?!\w|[.,]\d)"
    return re.search(pattern, text, re.IGNORECASE) is not None


def load_questions(path: Path = DOCS) -> list[Question]:
    questions = []
    for row in _rows(path):
        question = _question(row)
        paraphrase = near_miss = None
        if "paraphrase" in row:
            paraphrase = replace(question, id=f"{question.id}-paraphrase", text=row["paraphrase"])
        if "near_miss" in row:
            near_miss = _question(row | row["near_miss"] | {"id": f"{question.id}-near-miss"})
        questions.append(replace(question, paraphrase=paraphrase, near_miss=near_miss))
    return questions


def load_hotpotqa(path: Path) -> list[Question]:
    """From JSON Lines of {id, question, answer, supporting_titles, type}."""
    return [
        Question(
            row["id"],
            "hotpotqa",
            row["type"],
            row["question"],
            ((row["answer"],),),
            tuple("/wiki/" + title.replace(" ", "_") for title in row["supporting_titles"]),
        )
        for row in _rows(path)
    ]


def _rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _question(row: dict[str, Any]) -> Question:
    answers = tuple(tuple(group) for group in row["answers"])
    paths = tuple(source["path"] for source in row["evidence"])
    return Question(row["id"], row["topic"], row["kind"], row["question"], answers, paths)
