"""What every reader returns, or raises."""

from dataclasses import dataclass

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


class UnreadableError(SleuthError):
    """The content holds no text that Sleuth can read. The message gives the reason."""
