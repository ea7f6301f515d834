import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from langchain_core.embeddings import Embeddings

from sleuth.stores import EMBEDDING_DIMENSION
from sleuth_sandbox.vectors import SqliteVectors


class Seeded(Embeddings):
    def embed_query(self, text):
        vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=EMBEDDING_DIMENSION)
        return vector / np.linalg.norm(vector)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def handle(stores):
    """Handles share nothing but the file, as two processes would."""
    return SqliteVectors(stores.engine, "FINDINGS", Seeded())


@pytest.mark.parametrize("seed", range(4))
def test_search_equals_brute_force_while_others_add_replace_and_delete(stores, seed):
    choose, embed = random.Random(seed), Seeded().embed_query
    handles, rows = [handle(stores), handle(stores)], {}
    for step in range(120):
        ids = [str(n) for n in choose.sample(range(40), choose.choice([1, 3, 12, 40]))]
        if choose.random() < 0.6:
            new = {id_: (f"{step} {id_}", choose.choice("ab")) for id_ in ids}
            metadatas = [{"user": user} for _, user in new.values()]
            choose.choice(handles).add_texts([t for t, _ in new.values()], metadatas, ids=ids)
            rows |= new
        else:
            choose.choice(handles).delete(ids)
            rows = {id_: row for id_, row in rows.items() if id_ not in ids}
        user, k, query = choose.choice(["a", "b", None]), choose.choice([1, 5, 50]), f"q{step}"
        found = choose.choice(handles).similarity_search(query, k, filter=user and {"user": user})
        wanted = [(id_, text) for id_, (text, owner) in rows.items() if user in (owner, None)]
        wanted.sort(key=lambda row: -embed(row[1]) @ embed(query))
        assert [(document.id, document.page_content) for document in found] == wanted[:k]


def test_each_thread_finds_what_it_has_just_written(stores):
    vectors = handle(stores)

    def write_and_find(thread):
        for turn in range(4):
            text = f"{thread} {turn}"
            vectors.add_texts([text], ids=[str(thread)])
            assert vectors.similarity_search(text, 1)[0].page_content == text

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(write_and_find, range(50)))
    assert len(vectors.similarity_search("any", 500)) == 50


def test_more_rows_than_one_load_are_all_searched(stores):
    vectors, texts = handle(stores), [str(n) for n in range(2500)]
    vectors.add_texts(texts, ids=texts)
    assert [vectors.similarity_search(text, 1)[0].id for text in texts[::499]] == texts[::499]


def test_a_bad_call_writes_nothing(stores):
    vectors = handle(stores)
    with pytest.raises(ValueError, match="same length"):
        vectors.add_texts(["a", "b"], ids=["a"])
    with pytest.raises(ValueError, match="JSON"):
        vectors.add_texts(["a", "b"], [{}, {"score": float("nan")}])
    with pytest.raises(ValueError, match="ids"):
        vectors.delete()
    assert vectors.similarity_search("a") == []
