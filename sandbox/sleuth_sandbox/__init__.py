"""Sleuth's stores on one local SQLite file, for trying it out and for tests."""

from sleuth_sandbox.stores import open_stores

__all__ = ["open_stores"]
