"""Keyword search with Oracle Text."""

import re
from collections.abc import Sequence

from sqlalchemy import Engine, Integer, func, literal_column, or_, select

from sleuth.schema import document_passages

INDEX = "IX_DOCUMENT_PASSAGES_TEXT"
# No stop words, since they are often part of an identifier, as in is_not_null.
CREATE_INDEX = (
    f"CREATE INDEX {INDEX} ON document_passages (body) INDEXTYPE IS CTXSYS.CONTEXT "
    "PARAMETERS ('STOPLIST CTXSYS.EMPTY_STOPLIST MAINTENANCE MANUAL SYNC (ON COMMIT)')"
)
QUERY_BYTES = 4000
TERM_BYTES = 255


def text_query(terms: Sequence[str]) -> str:
    """Any of the terms, each as a phrase. Empty if none can be searched for.

    Braces make every operator plain text. What could end them, or be a wildcard, becomes a
    space: the index breaks words there too, so max_wal_size is the phrase {max wal size}.
    """
    query = ""
    for term in dict.fromkeys(terms):
        plain = "".join(char if char.isprintable() else " " for char in term)
        phrase = " ".join(re.sub(r"[{}\\%_*]", " ", plain).split())
        if any(map(str.isalnum, phrase)) and len(phrase.encode()) <= TERM_BYTES:
            longer = f"{query} ACCUM {{{phrase}}}" if query else f"{{{phrase}}}"
            if len(longer.encode()) > QUERY_BYTES:
                break
            query = longer
    return query


def keyword_search(
    engine: Engine, terms: Sequence[str], collection_ids: Sequence[str], k: int
) -> list[str]:
    query = text_query(terms)
    if not query or not collection_ids or k < 1:
        return []
    passages, label = document_passages.c, literal_column("1", Integer)
    groups = (collection_ids[start : start + 1000] for start in range(0, len(collection_ids), 1000))
    statement = (
        select(passages.passage_id)
        .where(func.contains(passages.body, query, label) > literal_column("0"))
        .where(or_(*(passages.collection_id.in_(group) for group in groups)))
        .order_by(func.score(label).desc(), passages.passage_id)
        .limit(k)
    )
    with engine.connect() as connection:
        return list(connection.scalars(statement))
