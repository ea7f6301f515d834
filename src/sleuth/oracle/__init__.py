"""Stores on Oracle AI Database. All hand-written Oracle SQL lives in this package."""

from sleuth.oracle.errors import explain
from sleuth.oracle.stores import open_stores

__all__ = ["explain", "open_stores"]
