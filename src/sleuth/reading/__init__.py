"""Bytes to text, for web pages and files alike. Reading blocks: call it in a worker thread."""

from sleuth.reading.base import Reading, UnreadableError
from sleuth.reading.formats import read_bytes

__all__ = ["Reading", "UnreadableError", "read_bytes"]
