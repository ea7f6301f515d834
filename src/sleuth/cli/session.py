"""Opens what a command needs. The imports are inside, so that `--help` stays quick."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sleuth.stores import Stores


@contextmanager
def opened_stores() -> Iterator[Stores]:
    from sleuth.agent.backend import open_stores
    from sleuth.settings import load_settings

    with closing(open_stores(load_settings())) as stores:
        yield stores
