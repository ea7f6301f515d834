"""What every reader returns, or raises."""

import re
from dataclasses import dataclass, field

from sleuth.errors import SleuthError


@dataclass(frozen=True)
class Reading:
    """A file or page as light Markdown."""

    title: str
    text: str
    kind: str
    """One of html, markdown, text, code, json, pdf, docx, xlsx and csv."""
    links: tuple[tuple[str, str], ...] = ()
    """Pairs of absolute URL and anchor text."""
    origins: tuple[tuple[int, int], ...] = field(default=(), compare=False)
    """For a CSV file, the first and last line in the file of each line of `text`."""


class UnreadableError(SleuthError):
    """The content holds no text that Sleuth can read. The message gives the reason."""


MEGABYTE = 1024 * 1024
MAX_BYTES = 50 * MEGABYTE
MAX_CHARACTERS = 10_000_000


def literal(text: str) -> str:
    """Prose in which no line is mistaken for a heading or a fence."""
    return re.sub(r"^ *(?=#+ |```|~~~)", r"\\", text, flags=re.MULTILINE)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableError(f"it is over the limit of {MAX_BYTES // MEGABYTE} MB; split it")


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise UnreadableError(f"it holds over {MAX_CHARACTERS:,} characters of text; split it")
