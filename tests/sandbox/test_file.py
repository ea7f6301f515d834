import os
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sleuth.errors import UsageError
from sleuth.schema import document_passages, tool_registry
from sleuth.settings import load_settings
from sleuth_sandbox import open_stores

WRITER = """
import sys
from sleuth.memory.rows import insert_once
from sleuth.schema import tool_registry as tools
from sleuth.settings import load_settings
from sleuth_sandbox import open_stores

print(flush=True)
sys.stdin.readline()
stores = open_stores(load_settings())
for _ in range(50):
    with stores.transaction() as connection:
        insert_once(connection, tools, tool_name="a", signature="a()")
        count = connection.execute(tools.select()).one().success_count
        connection.execute(tools.update().values(success_count=count + 1))
print(sorted({"alembic", "onnxruntime", "oracleagentmemory"} & set(sys.modules)))
"""


def open_at(path):
    return open_stores(load_settings(sandbox_path=path))


def run_writers(count):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER], **pipes) for _ in range(count)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    outputs = [writer.communicate()[0].strip() for writer in writers]
    assert [writer.returncode for writer in writers] == [0] * count
    return outputs


@pytest.mark.parametrize("name", ["a.db", "new folder/é ?mode=ro#%41.db", ":memory:"])
def test_the_file_and_its_journal_are_private(tmp_path, name):
    stores = open_at(name)
    modes = [stat.S_IMODE((tmp_path / f"{name}{end}").stat().st_mode) for end in ("", "-wal")]
    stores.close()
    assert stores.location == str(tmp_path / name)
    assert modes == [0o600, 0o600]


def test_two_processes_can_create_and_write_one_file_at_once():
    run_writers(2)
    stores = open_stores(load_settings())
    with stores.engine.connect() as connection:
        assert connection.execute(tool_registry.select()).one().success_count == 100
    stores.close()


def test_a_current_file_opens_without_the_slow_imports(stores):
    assert run_writers(1) == ["[]"]


def test_many_threads_can_create_one_file_at_once(tmp_path):
    with ThreadPoolExecutor(12) as pool:
        opened = list(pool.map(open_at, [tmp_path / "a.db"] * 12))
    for stores in opened:
        assert stores.keyword_search(["a"], ["b"], 1) == []
        stores.close()


def test_a_folder_or_a_path_through_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match=r"is a folder.*SLEUTH_SANDBOX_PATH"):
        open_at(tmp_path)
    with pytest.raises(UsageError, match=r"cannot be written.*SLEUTH_SANDBOX_PATH"):
        open_at(tmp_path / "file" / "a.db")


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write any file")
def test_a_read_only_file_is_refused(tmp_path):
    (tmp_path / "a.db").touch(mode=0o400)
    with pytest.raises(UsageError, match="cannot be written"):
        open_at(tmp_path / "a.db")


@pytest.mark.parametrize("kind", ["text", "one byte", "foreign", "truncated"])
def test_a_file_that_is_not_a_sandbox_is_refused_and_left_as_it_was(tmp_path, kind):
    path = tmp_path / "a.db"
    if kind == "foreign":
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE runs (distance)")
    elif kind == "truncated":
        open_at(path).close()
        path.write_bytes(path.read_bytes()[:5000])
    else:
        path.write_text("My thesis. " * 100 if kind == "text" else "x")
    before = path.read_bytes()
    with pytest.raises(UsageError, match=r"(damaged|another program).*SLEUTH_SANDBOX_PATH"):
        open_at(path)
    assert path.read_bytes() == before


def test_keywords_survive_a_vacuum_and_are_found_in_text_without_spaces(stores):
    bodies = {"gone": "walrus", "zh": "数据库的连接池大小", "en": "Résumés of connections"}
    with stores.transaction() as connection:
        for id_, body in bodies.items():
            row = {"passage_id": id_, "file_id": "f", "collection_id": "c", "body": body}
            connection.execute(document_passages.insert().values(row))
        connection.execute(document_passages.delete().where(document_passages.c.body == "walrus"))
    with closing(sqlite3.connect(stores.location)) as database:
        database.execute("VACUUM")
    for term, found in [("连接池", ["zh"]), ("resume", ["en"]), ("walrus", []), ("\0\ud800", [])]:
        assert stores.keyword_search([term], ["c"], 5) == found
