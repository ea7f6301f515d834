"""Finds the JSON in a model's reply and repairs it. Nothing is invented to fill a gap."""

import json
import math
import re
from contextlib import suppress

from sleuth.llm.reasoning import split_reasoning

_MAX_DEPTH = 64
_START = re.compile(r"[{\[]")
_FENCE_BEFORE = re.compile(r"```(json\w?)?\s*\Z", re.I)
_GAP = re.compile(r"(?:\s|,|//[^\n]*|/\*.*?\*/)*+", re.S)
_WORD = re.compile(r"[\w.+-]+")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
# A quote ends a string only before punctuation or another member, so that unescaped quotes
# inside it survive.
_AFTER_STRING = re.compile(r"""\s*([,:}\]]|//|/\*|```|\Z)|\s*\n\s*["']""")
_AFTER_MEMBER = re.compile(r"""\s*(,\s*"\w+"\s*:|[}\]]\s*([,}\]]|```|\Z))""")
_QUOTE_OR_ESCAPE = re.compile(r"""\\.|["']""", re.S)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.S)
_ESCAPED = dict(zip("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t", strict=True))


def exact_object(**properties: object) -> dict[str, object]:
    """The schema of a reply, or of a part of one, that has these properties and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def parse_json(text: str) -> object | None:
    """The object or array in a reply, or None. Of several, a fenced one, else the longest."""
    text, _ = split_reasoning(text)
    with suppress(ValueError, RecursionError):
        whole: object = json.loads(text, parse_constant=_finite, parse_float=_finite)
        if isinstance(whole, dict | list):
            return whole
    best: object | None = None
    best_rank = (False, False, 0)
    position = 0
    while found := _START.search(text, position):
        start = found.start()
        reader = _Reader(text, start)
        with suppress(_NotJsonError):
            value = reader.value(0)
            fenced = bool(_FENCE_BEFORE.search(text, max(0, start - 40), start))
            # A list of numbers is more likely a citation such as [1] than the reply.
            cites = isinstance(value, list) and all(isinstance(item, int) for item in value)
            rank = (not cites, fenced, reader.position - start)
            if rank > best_rank and (value or not reader.cut_off):
                best, best_rank = value, rank
        position = max(reader.position, start + 1)
    return best


class _NotJsonError(Exception):
    pass


class _EndOfTextError(Exception):
    pass


class _Reader:
    """A lenient parser. At the end of the text it keeps the members that were complete."""

    def __init__(self, text: str, position: int) -> None:
        self.text = text
        self.position = position
        self.cut_off = False

    def value(self, depth: int) -> object:
        first = self._peek()
        if depth > _MAX_DEPTH:
            raise _NotJsonError
        if first == "{":
            return self._object(depth)
        if first == "[":
            return self._array(depth)
        if first in "\"'":
            return self._string()
        word = self._word()
        if word.lower() in _CONSTANTS:
            return _CONSTANTS[word.lower()]
        if _NUMBER.fullmatch(word):
            return int(word) if word.lstrip("-").isdigit() else _finite(word)
        raise _NotJsonError

    def _object(self, depth: int) -> dict[str, object]:
        members: dict[str, object] = {}
        self.position += 1
        with suppress(_EndOfTextError):
            while (first := self._peek()) not in "}]":
                key = self._string() if first in "\"'" else self._word()
                if self._peek() != ":":
                    raise _NotJsonError
                self.position += 1
                members[key] = self.value(depth + 1)
            self.position += first == "}"  # A "]" is left for the array that it closes.
        return members

    def _array(self, depth: int) -> list[object]:
        items: list[object] = []
        self.position += 1
        with suppress(_EndOfTextError):
            while (first := self._peek()) not in "}]":
                items.append(self.value(depth + 1))
            self.position += first == "]"
        return items

    def _peek(self) -> str:
        if gap := _GAP.match(self.text, self.position):
            self.position = gap.end()
        if self.cut_off or self.position == len(self.text):
            raise self._end()
        if self.text.startswith("```", self.position):
            raise _EndOfTextError
        return self.text[self.position]

    def _word(self) -> str:
        word = _WORD.match(self.text, self.position)
        if not word:
            raise _NotJsonError
        if word.end() == len(self.text):
            raise self._end()  # "12" may be the start of "128".
        self.position = word.end()
        return word.group()

    def _string(self) -> str:
        quote, start = self.text[self.position], self.position + 1
        inner_quotes = 0
        for mark in _QUOTE_OR_ESCAPE.finditer(self.text, start):
            if mark.group() != quote:
                continue
            closes_pair = quote == '"' and inner_quotes % 2 == 1
            if (_AFTER_MEMBER if closes_pair else _AFTER_STRING).match(self.text, mark.end()):
                self.position = mark.end()
                return _unescape(self.text[start : mark.start()])
            inner_quotes += 1
        raise self._end()

    def _end(self) -> _EndOfTextError:
        self.position, self.cut_off = len(self.text), True
        return _EndOfTextError()


def _finite(word: str) -> float | None:
    return number if math.isfinite(number := float(word)) else None


def _unescape(raw: str) -> str:
    # One impossible escape shows that backslashes were written raw: then \beta is not a backspace.
    is_raw = any(len(code) == 1 and code not in _ESCAPED for code in _ESCAPE.findall(raw))

    def replace(escape: re.Match[str]) -> str:
        code = escape.group(1)
        if len(code) > 1:
            return chr(int(code[1:], 16))
        starts_word = code.isalpha() and raw[escape.end() : escape.end() + 1].islower()
        return escape.group() if is_raw and starts_word else _ESCAPED.get(code, escape.group())

    joined = _ESCAPE.sub(replace, raw).encode("utf-16", "surrogatepass")
    return joined.decode("utf-16", "replace")
