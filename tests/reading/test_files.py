import os
import sys

import pytest

from sleuth.errors import UsageError
from sleuth.reading import UnreadableError
from sleuth.reading.base import MAX_BYTES
from sleuth.reading.files import walk


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


def test_only_documents_are_found(folder):
    kept = ["NOTES.TXT", "Résumé #1 100%.md", "secrets.md", "env/setup.md", "src/keys.py"]
    skipped = (
        ".env .env.local prod.env id_rsa tls.KEY credentials.json .git/config uv.lock ~$a.docx "
        "package-lock.json logo.PNG node_modules/a/b.js py/pyvenv.cfg py/lib/a.py"
    )
    for name in kept + skipped.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("text")
    assert [file.title for file in walk(folder)] == [f"docs/{name}" for name in kept]


def test_a_file_that_is_named_is_read(folder, monkeypatch):
    (folder / ".notes").write_text("text")
    monkeypatch.setenv("HOME", str(folder))
    assert [(file.title, file.read()) for file in walk("~/.notes")] == [(".notes", b"text")]


def test_links_neither_loop_nor_leave_the_folder(folder, tmp_path):
    (folder / "a.md").write_text("text")
    (tmp_path / "private.txt").write_text("private")
    links = {"loop": folder, "self": "self", "twin.md": "a.md", "out.md": "../private.txt"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    document, outside = walk(folder)
    assert document.title == "docs/a.md"
    with pytest.raises(UnreadableError, match="links outside"):
        outside.read()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(folder):
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text("text")
    (file,) = walk(folder)
    assert (file.title, file.read()) == ("docs/café.txt", b"text")
    assert file.url.endswith("/caf%E9.txt")


def test_pipes_and_huge_files_are_refused_unread(folder):
    with (folder / "huge.txt").open("wb") as file:
        file.truncate(MAX_BYTES * 100)
    os.mkfifo(folder / "pipe.txt")
    for file, reason in zip(walk(folder), ["50 MB", "not a regular file"], strict=True):
        with pytest.raises(UnreadableError, match=reason):
            file.read()


@pytest.mark.parametrize("path", ["", " ", "missing", "~nobody-here/x", "a\0b", "x" * 5000])
def test_a_wrong_path_is_a_usage_error(path):
    with pytest.raises(UsageError):
        list(walk(path))
