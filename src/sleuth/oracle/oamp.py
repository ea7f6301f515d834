"""OAMP's own store and embedder. Importing this module is slow."""

from typing import Any

import oracledb
from oracleagentmemory.core import OracleDBMemoryStore, SchemaPolicy
from oracleagentmemory.core.embedders import OracleDBEmbedder

from sleuth.oracle.embeddings import MODEL, windows
from sleuth.stores import EMBEDDING_DIMENSION

STORE_ID = "SLEUTH"
CHUNK_TOKENS = 128
"""OAMP cuts stored text by an estimate of its tokens. A chunk this long fits one window."""


class ClippingEmbedder(OracleDBEmbedder):  # type: ignore[misc, unused-ignore]
    """OracleDBEmbedder sends a query whole, and the model fails on a long one."""

    def embed(self, texts: list[str], is_query: bool = False) -> Any:
        return super().embed([windows(text, 1)[0] for text in texts], is_query=is_query)

    async def embed_async(self, texts: list[str], is_query: bool = False) -> Any:
        return await super().embed_async([windows(text, 1)[0] for text in texts], is_query=is_query)


def open_store(
    pool: oracledb.ConnectionPool, embedding_pool: oracledb.ConnectionPool, *, create: bool = False
) -> tuple[OracleDBMemoryStore, OracleDBEmbedder]:
    embedder = ClippingEmbedder(
        embedding_pool,
        model=MODEL,
        embedding_dimension=EMBEDDING_DIMENSION,
        max_input_tokens=CHUNK_TOKENS,
    )
    store = OracleDBMemoryStore(
        embedder=embedder,
        pool=pool,
        schema_policy=SchemaPolicy.CREATE_IF_NECESSARY if create else SchemaPolicy.REQUIRE_EXISTING,
        vector_dim=EMBEDDING_DIMENSION,
        memory_store_id=STORE_ID,
    )
    return store, embedder
