"""Runs the walk-through and saves its outputs in place: ./run python notebooks/refresh.py"""

from pathlib import Path

import nbformat
from nbclient import NotebookClient


def refresh(path: Path) -> None:
    """If a cell fails, the file stays as it was."""
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=path.parent)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    refresh(Path(__file__).resolve().with_name("walkthrough.ipynb"))
