"""FINDINGS: the passages that checked answers cited. They lead back to the pages in `pages`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Row

from sleuth.evidence.passage import Passage
from sleuth.memory.rows import upsert
from sleuth.memory.similar import similar_rows
from sleuth.schema import finding_passages, stable_id
from sleuth.stores import Stores

MOST_A_QUESTION = 8
MIN_SIMILARITY = 0.4


class Findings:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    def record(self, user: str, question: str, passages: Sequence[Passage]) -> None:
        """Replace what was found for this question. No passages: forget it."""
        slots = _slots(user, question)
        kept = dict(zip(slots, passages, strict=False))
        rows = [
            {
                "finding_id": finding_id,
                "user_id": user,
                "url": passage.url,
                "title": passage.title,
                "body": passage.quoted,
                "fetched_at": datetime.fromisoformat(passage.fetched_at),
            }
            for finding_id, passage in kept.items()
        ]
        index = self._stores.vectors["FINDINGS"]
        if outdated := slots[len(kept) : len(self.for_question(user, question))]:
            index.delete(outdated)
        with self._stores.transaction() as connection:
            these = finding_passages.c.finding_id.in_(slots)
            connection.execute(finding_passages.delete().where(these))
            for row in rows:
                upsert(connection, finding_passages, **row)
        if kept:
            texts = [f"{question[:300]}\n{passage.quoted[:500]}" for passage in kept.values()]
            index.add_texts(texts, [{"user_id": user} for _ in kept], ids=list(kept))

    def for_question(self, user: str, question: str) -> list[Passage]:
        """What was cited for these very words. A similar question may have another answer."""
        these = finding_passages.c.finding_id.in_(_slots(user, question))
        with self._stores.engine.connect() as connection:
            rows = connection.execute(finding_passages.select().where(these))
            return [_passage(row) for row in rows]

    def search(self, user: str, query: str, k: int = 8) -> list[Passage]:
        rows = similar_rows(
            self._stores, "FINDINGS", finding_passages, user, query, k, MIN_SIMILARITY
        )
        return list({(row.url, row.body): _passage(row) for row, _ in rows}.values())


def _slots(user: str, question: str) -> list[str]:
    wording = " ".join(question.casefold().split()).rstrip("?. ")
    return [stable_id(user, wording, slot) for slot in range(MOST_A_QUESTION)]


def _passage(row: Row[Any]) -> Passage:
    fetched_at = row.fetched_at.isoformat(timespec="seconds")
    return Passage(row.url, row.title, row.body, fetched_at=fetched_at, from_memory=True)
