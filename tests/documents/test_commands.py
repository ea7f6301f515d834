import json

import pytest
import typer
from typer.testing import CliRunner

from sleuth.cli.documents import collections_app, ingest
from sleuth.errors import SleuthError, UsageError


def sleuth(*arguments):
    app = typer.Typer()
    app.command()(ingest)
    app.add_typer(collections_app, name="collections")
    return CliRunner().invoke(app, arguments)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "a.md").write_text("Kept for 30 days.")
    (folder / "[red]\x1b[2Jb.pdf").write_bytes(b"%PDF-1.4")
    return folder


def test_a_collection_from_ingest_to_removal(folder):
    result = sleuth("ingest", "docs", "--collection", "ops", "--user", "ann")
    assert result.exit_code == 0
    assert result.stdout == "Collection ops: 1 file added, 1 file unreadable; 1 passage stored.\n"
    assert "b.pdf: the PDF is damaged" in result.stderr
    assert "\x1b" not in result.stderr
    assert sleuth("collections", "list").stdout == "ops (private to ann): 1 file, 1 passage\n"
    assert json.loads(sleuth("collections", "list", "--user", "bob", "--json").stdout) == []
    assert sleuth("collections", "reembed").stdout == "Embedded 1 passage.\n"
    assert isinstance(sleuth("collections", "remove", "ops").exception, UsageError)
    assert sleuth("collections", "remove", "ops", "--user", "ann").exit_code == 0
    assert "no collections" in sleuth("collections", "list").stdout


def test_it_fails_only_when_nothing_could_be_read(folder):
    (folder / "a.md").unlink()
    result = sleuth("ingest", "docs", "--json")
    assert type(result.exception) is SleuthError
    assert len(json.loads(result.stdout)["failed"]) == 1
    assert isinstance(sleuth("ingest", "typo").exception, UsageError)
