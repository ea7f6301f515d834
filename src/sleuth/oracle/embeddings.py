"""Embeddings computed inside the database."""

import json
import unicodedata
from itertools import islice

import numpy as np
import oracledb
from langchain_core.embeddings import Embeddings

MODEL = "MY_MINILM_V1"
MODEL_NAME = "all-MiniLM-L6-v2"
WINDOW = 510
"""The model fails above 512 tokens, two of which it adds itself."""
BATCH = 64

_EMBED = f"""
SELECT VECTOR_EMBEDDING({MODEL} USING piece AS DATA)
FROM JSON_TABLE(:pieces, '$[*]' COLUMNS (place FOR ORDINALITY, piece VARCHAR2(4000) PATH '$'))
ORDER BY place"""


def windows(text: str, count: int) -> list[str]:
    """The start of the text in 1 to `count` pieces, none of which can overflow the model.

    The tokenizer is in the database, so this assumes the worst: a token for every character but
    a space, after decomposition (a Hangul syllable can be three).
    """
    head = " ".join(text.split(maxsplit=WINDOW * count))[: 2 * WINDOW * count]
    words = "".join(char if char.isprintable() else " " for char in head).split()
    pieces, room = [""], WINDOW
    for word in words:
        if room < _cost(word) <= WINDOW // 10:  # Do not cut an ordinary word in two.
            room = 0
        for char in word:
            if _cost(char) > room:
                pieces.append("")
                room = WINDOW
            pieces[-1] += char
            room -= _cost(char)
        pieces[-1] += " "
    # Oracle reads '' as NULL, whose embedding is NULL.
    return [piece.strip() or "." for piece in pieces[:count]]


def _cost(text: str) -> int:
    return len(unicodedata.normalize("NFD", text))


class DatabaseEmbeddings(Embeddings):
    """A text's vector is the mean of its first two windows: about 1,200 characters of prose."""

    def __init__(self, pool: oracledb.ConnectionPool) -> None:
        self._pool = pool

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        split = [windows(text, 2) for text in texts]
        vectors = iter(self._embed([piece for pieces in split for piece in pieces]))
        means = (
            np.average(list(islice(vectors, len(pieces))), axis=0, weights=list(map(len, pieces)))
            for pieces in split
        )
        return [(mean / np.linalg.norm(mean)).tolist() for mean in means]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    def _embed(self, pieces: list[str]) -> list[list[float]]:
        vectors: list[list[float]] = []
        for start in range(0, len(pieces), BATCH):
            batch = json.dumps(pieces[start : start + BATCH], ensure_ascii=False)
            with self._pool.acquire() as connection, connection.cursor() as cursor:
                cursor.setinputsizes(pieces=oracledb.DB_TYPE_CLOB)
                cursor.execute(_EMBED, {"pieces": batch})
                vectors.extend(list(vector) for (vector,) in cursor.fetchall())
        return vectors
