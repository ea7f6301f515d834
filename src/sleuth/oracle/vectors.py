"""OracleVS, held to the contract of `Stores.vectors`."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

import oracledb
from langchain_core.embeddings import Embeddings
from langchain_oracledb.vectorstores.oraclevs import OracleVS, get_processed_ids
from langchain_oracledb.vectorstores.utils import DistanceStrategy

from sleuth.errors import SleuthError
from sleuth.stores import EMBEDDING_DIMENSION, Collection

BIND_BYTES = 4000
"""OracleVS merges through a VALUES clause, where a longer text fails with ORA-01461."""
DELETE_BATCH = 500


class VectorCollection(OracleVS):  # type: ignore[misc, unused-ignore]
    """Creates its table if it is missing."""

    def __init__(
        self, pool: oracledb.ConnectionPool, embeddings: Embeddings, name: Collection
    ) -> None:
        self._pool = pool
        super().__init__(pool, embeddings, name, DistanceStrategy.COSINE, mutate_on_duplicate=True)

    def get_embedding_dimension(self) -> int:
        # OracleVS would embed a probe here, taking a second connection while it holds one.
        return EMBEDDING_DIMENSION

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        encoded = [text.encode(errors="replace") for text in texts]
        ids = ids or [uuid4().hex for _ in encoded]
        rows = dict(
            zip(ids, zip(encoded, metadatas or [{}] * len(encoded), strict=True), strict=True)
        )
        waiting = list(rows)
        # Of two sessions that merge one new id, the second fails. Its next try is an update.
        for _ in range(2):
            if waiting:
                heads = [rows[key][0][:BIND_BYTES].decode(errors="ignore") for key in waiting]
                copies = [dict(rows[key][1]) for key in waiting]
                stored = set(super().add_texts(heads, copies, ids=waiting))
                waiting = [key for key in waiting if key not in stored]
        if waiting:
            raise SleuthError(
                f"Oracle refused {len(waiting)} of {len(rows)} rows for {self.table_name}. Check "
                "that the tablespace and the vector pool have room; the langchain_oracledb "
                "logger has each row's error."
            )
        for key, (text, _metadata) in rows.items():
            if len(text) > BIND_BYTES:
                self._replace_text(key, text.decode())
        return ids

    def delete(self, ids: list[str] | None = None, **kwargs: Any) -> None:
        ids = ids or []
        for start in range(0, len(ids), DELETE_BATCH):
            super().delete(ids[start : start + DELETE_BATCH])

    def _replace_text(self, key: str, text: str) -> None:
        (hashed,), _ = get_processed_ids(ids=[key])
        with self._pool.acquire() as connection, connection.cursor() as cursor:
            cursor.setinputsizes(body=oracledb.DB_TYPE_CLOB)
            cursor.execute(
                f"UPDATE {self.table_name} SET text = :body WHERE id = :hashed",
                {"body": text, "hashed": hashed},
            )
            connection.commit()
