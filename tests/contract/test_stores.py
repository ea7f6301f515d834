"""What `memory/` may expect of any back end."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import TypedDict

import numpy as np
import pytest
from langgraph.graph import START, StateGraph
from sqlalchemy import select

from sleuth.migrations import pending
from sleuth.schema import document_passages, pages, tool_registry
from sleuth.stores import COLLECTIONS, EMBEDDING_DIMENSION


def unique():
    return uuid.uuid4().hex


class Shelf:
    """One user's rows in one collection."""

    def __init__(self, vectors):
        self.vectors, self.user, self.ids = vectors, f"é'\"{unique()}", set()

    def add(self, **texts):
        ids = [f"{self.user[-32:]}{name}" for name in texts]
        self.ids.update(ids)
        metadatas = [{"user_id": self.user, "name": name} for name in texts]
        self.vectors.add_texts(list(texts.values()), metadatas, ids=ids)
        return ids

    def search(self, query, k=10):
        return self.vectors.similarity_search_with_score(query, k, filter={"user_id": self.user})

    def names(self, query, k=10):
        return [document.metadata["name"] for document, _ in self.search(query, k)]


@pytest.fixture
def shelf(stores):
    made = []

    def make(collection="FINDINGS"):
        made.append(Shelf(stores.vectors[collection]))
        return made[-1]

    yield make
    for each in made:
        if each.ids:
            each.vectors.delete(list(each.ids))


@pytest.fixture
def tool(stores):
    name = unique()
    with stores.transaction() as connection:
        connection.execute(tool_registry.insert().values(tool_name=name, signature="f()"))
    yield tool_registry.c.tool_name == name
    with stores.transaction() as connection:
        connection.execute(tool_registry.delete().where(tool_registry.c.tool_name == name))


@pytest.fixture
def passages(stores):
    file_id = unique()

    def add(collection, *bodies):
        ids = [unique() for _ in bodies]
        with stores.transaction() as connection:
            for id_, body in zip(ids, bodies, strict=True):
                row = {"passage_id": id_, "file_id": file_id, "collection_id": collection}
                connection.execute(document_passages.insert().values(body=body, **row))
        return ids

    yield add
    with stores.transaction() as connection:
        connection.execute(document_passages.delete().where(document_passages.c.file_id == file_id))


def successes(stores, tool):
    with stores.engine.connect() as connection:
        return connection.scalar(select(tool_registry.c.success_count).where(tool))


def count_success(connection, tool):
    more = tool_registry.c.success_count + 1
    connection.execute(tool_registry.update().where(tool).values(success_count=more))


def test_the_schema_is_current(stores):
    assert not pending(stores.engine)
    assert set(stores.vectors) == set(COLLECTIONS)


def test_text_json_and_times_come_back_as_written(stores):
    row = {
        "page_id": unique(),
        "kind": "html",
        "title": "",
        "body": "中文 😀 '; --\n" * 5000,
        "links": [["https://example.org", 1.0]],
        "fetched_at": datetime(2026, 1, 2, 3, 4, 5, 678901, UTC),
    }
    key = pages.c.page_id == row["page_id"]
    with stores.transaction() as connection:
        connection.execute(pages.insert().values(row))
    with stores.transaction() as connection:
        stored = connection.execute(select(*(pages.c[name] for name in row)).where(key)).one()
        connection.execute(pages.delete().where(key))
    assert stored._asdict() == row


def test_a_failed_transaction_leaves_nothing(stores, tool):
    with pytest.raises(KeyError), stores.transaction() as connection:
        count_success(connection, tool)
        raise KeyError
    assert successes(stores, tool) == 0


def test_concurrent_writers_lose_no_update(stores, tool):
    def write(_):
        with stores.transaction() as connection:
            connection.execute(tool_registry.select().where(tool)).one()
            count_success(connection, tool)

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(write, range(100)))
    assert successes(stores, tool) == 100


def test_embeddings_have_unit_length_and_follow_meaning(stores):
    texts = ["a small cat", "a kitten", "tax law", "word " * 9000, '{"a":"1/2"}' * 900, "中" * 5000]
    vectors = np.array(stores.embeddings.embed_documents(texts))
    assert vectors.shape == (len(texts), EMBEDDING_DIMENSION)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-3)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    assert stores.embeddings.embed_query(texts[0]) == pytest.approx(vectors[0], abs=1e-4)
    assert stores.embeddings.embed_documents([]) == []


def test_search_gives_ids_and_cosine_distances_nearest_first(stores, shelf):
    mine = shelf()
    ids = mine.add(tax="tax law", cat="a small cat", dog="a large dog")
    found = mine.search("a small cat", k=2)
    assert [(document.id, document.page_content) for document, _ in found] == [
        (ids[1], "a small cat"),
        (ids[2], "a large dog"),
    ]
    cat, dog = np.array(stores.embeddings.embed_documents(["a small cat", "a large dog"]))
    assert [distance for _, distance in found] == pytest.approx([0, 1 - cat @ dog], abs=1e-3)


def test_the_filter_applies_before_the_limit(shelf):
    mine, theirs = shelf(), shelf()
    assert mine.names("cat") == []
    theirs.add(a="cat", b="cats", c="a cat")
    mine.add(tax="tax law")
    assert mine.names("cat", k=1) == ["tax"]


def test_collections_are_separate(shelf):
    shelves = [shelf(name) for name in COLLECTIONS]
    for name, each in zip(COLLECTIONS, shelves, strict=True):
        each.user = shelves[0].user
        each.add(**{name[:4]: "cat"})
    assert [each.names("cat") for each in shelves] == [[name[:4]] for name in COLLECTIONS]


def test_adding_replaces_and_deleting_removes(shelf):
    mine = shelf()
    first, _ = mine.add(a="a small cat", b="a large dog")
    assert mine.names("kitten") == ["a", "b"]
    mine.add(a="tax law")
    assert mine.names("kitten") == ["b", "a"]
    mine.vectors.delete([first, unique()])
    assert mine.names("tax law") == ["b"]


@pytest.mark.parametrize("term", ["ERR_CONN_42", "err_conn_42", "a.b_c", "max-age", "v1.2.3"])
def test_keyword_search_finds_identifiers(stores, passages, term):
    collection = unique()
    found, _ = passages(
        collection, "On ERR_CONN_42, set a.b_c (v1.2.3) and max-age.", "On ERR_CONN_43, wait."
    )
    passages(unique(), "Elsewhere: ERR_CONN_42 a.b_c v1.2.3 max-age")
    assert stores.keyword_search([term], [collection], 5) == [found]


def test_keyword_search_ranks_limits_and_follows_changes(stores, passages):
    collection = unique()
    one, both, _ = passages(collection, "walrus tusk", "walrus ferry", "nothing else")
    assert stores.keyword_search(["walrus", "ferry"], [collection], 5) == [both, one]
    assert stores.keyword_search(["walrus", "ferry"], [collection], 1) == [both]
    key = document_passages.c.passage_id
    with stores.transaction() as connection:
        connection.execute(document_passages.delete().where(key == both))
        connection.execute(document_passages.update().where(key == one).values(body="narwhal"))
    assert stores.keyword_search(["walrus", "ferry"], [collection], 5) == []
    assert stores.keyword_search(["narwhal"], [collection], 5) == [one]


def test_keywords_are_never_query_syntax(stores, passages):
    collection = unique()
    found, _ = passages(collection, "walrus", "zebra")
    syntax = ['"', "NOT", "(", "z*", "z%", "NEAR(", "body:", "{", "}", "\\", "-", "'", ""]
    assert stores.keyword_search([*syntax, "walrus"], [collection], 5) == [found]
    assert stores.keyword_search([], [collection], 5) == []
    assert stores.keyword_search(["walrus"], [], 5) == []


class State(TypedDict):
    values: dict


@pytest.mark.anyio
async def test_a_run_resumes_from_its_checkpoint_on_a_new_saver(stores):
    builder = StateGraph(State)
    builder.add_node("step", lambda state: {"values": {**state["values"], "done": True}})
    builder.add_edge(START, "step")
    config = {"configurable": {"thread_id": str(uuid.uuid4())}}
    values = {"score": 1.0, "text": "中文", "empty": ""}
    async with stores.open_checkpointer() as saver:
        await builder.compile(saver, interrupt_before=["step"]).ainvoke({"values": values}, config)
    async with stores.open_checkpointer() as saver:
        resumed = (await builder.compile(saver).ainvoke(None, config))["values"]
        await saver.adelete_thread(config["configurable"]["thread_id"])
        assert await saver.aget_tuple(config) is None
    assert resumed == {**values, "done": True}
    assert isinstance(resumed["score"], float)
