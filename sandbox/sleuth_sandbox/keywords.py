"""Keyword search over `document_passages`, with an FTS5 index that triggers keep current."""

import json
import re
from collections.abc import Sequence

from sqlalchemy import Engine

_ADD = """
    INSERT INTO passage_keys (passage_id) VALUES (new.passage_id);
    INSERT INTO passage_words (rowid, body)
        SELECT key, new.body FROM passage_keys WHERE passage_id = new.passage_id;"""
_REMOVE = """
    INSERT INTO passage_words (passage_words, rowid, body)
        SELECT 'delete', key, old.body FROM passage_keys WHERE passage_id = old.passage_id;
    DELETE FROM passage_keys WHERE passage_id = old.passage_id;"""

KEYWORD_DDL = (
    # FTS5 needs whole-number keys, and VACUUM may renumber the passages' own row ids.
    "CREATE TABLE passage_keys (key INTEGER PRIMARY KEY, passage_id TEXT NOT NULL UNIQUE)",
    """CREATE VIRTUAL TABLE passage_words
        USING fts5(body, content='', tokenize='porter unicode61 remove_diacritics 2')""",
    f"CREATE TRIGGER passage_added AFTER INSERT ON document_passages BEGIN {_ADD} END",
    f"CREATE TRIGGER passage_removed AFTER DELETE ON document_passages BEGIN {_REMOVE} END",
    f"""CREATE TRIGGER passage_changed AFTER UPDATE OF passage_id, body ON document_passages
        BEGIN {_REMOVE} {_ADD} END""",
)

_BY_WORDS = """
    SELECT passage_id FROM passage_words
    CROSS JOIN passage_keys ON key = passage_words.rowid
    CROSS JOIN document_passages USING (passage_id)
    WHERE passage_words MATCH :terms
        AND collection_id IN (SELECT value FROM json_each(:collections))
    ORDER BY bm25(passage_words), key LIMIT :k"""
_BY_SUBSTRINGS = """
    SELECT passage_id FROM document_passages JOIN json_each(:terms) AS term
        ON instr(body, term.value)
    WHERE collection_id IN (SELECT value FROM json_each(:collections))
    GROUP BY passage_id ORDER BY count(*) DESC, passage_id LIMIT :k"""

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words, and Korean joins its
# particles to them, so FTS5 cannot find their words.
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
)


def search_keywords(
    engine: Engine, terms: Sequence[str], collection_ids: Sequence[str], k: int
) -> list[str]:
    cleaned = (term.encode(errors="replace").decode().replace("\0", " ") for term in terms)
    words = [term for term in dict.fromkeys(cleaned) if term.strip()]
    if not words or not collection_ids or k <= 0:
        return []
    # Quoted, a term is a phrase: ERR_CONN_42 matches its three parts side by side.
    phrases = " OR ".join('"' + word.replace('"', '""') + '"' for word in words)
    scope = {"collections": json.dumps(list(collection_ids)), "k": k}
    with engine.connect() as connection:
        found = list(connection.exec_driver_sql(_BY_WORDS, {"terms": phrases, **scope}).scalars())
        if unspaced := [word for word in words if _UNSPACED.search(word)]:
            values = {"terms": json.dumps(unspaced), **scope}
            found += connection.exec_driver_sql(_BY_SUBSTRINGS, values).scalars()
    return list(dict.fromkeys(found))[:k]
