"""JSON and Markdown."""

import json
import re

from sleuth.reading.base import Reading

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|\{\s*\}|\[\s*\]|[{}\[\],:]|[^\s{}\[\],:"]+')
_DEEPEST_INDENT = 12
_TITLE = re.compile(r"^# +(.+)|^(\S.*)\n=+ *$", re.MULTILINE)
_FRONT_MATTER_TITLE = re.compile(r"---\n(?:(?!---).*\n)*?title: *(.+)")


def read_json(text: str) -> Reading | None:
    """One value a line, or None if the text is no JSON object or array."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        json.loads(text, parse_int=str, strict=False)
    except (ValueError, RecursionError):
        return None
    # Laid out token by token: a round trip through values would turn 1.10 into 1.1.
    parts, depth = [], 0
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        new_line = "\n" + "  " * min(depth, _DEEPEST_INDENT)
        if token in ("{", "[", ","):
            token += new_line
        elif token in ("}", "]"):
            token = new_line + token
        elif token == ":":
            token = ": "
        elif token[0] in "{[":
            token = token[0] + token[-1]
        elif "\\" in token:
            token = json.dumps(json.loads(token, strict=False), ensure_ascii=False)
        parts.append(token)
    return Reading("", "".join(parts), "json")


def markdown_title(text: str) -> str:
    head = text[:4096]
    if match := _FRONT_MATTER_TITLE.match(head):
        return match[1].strip("\"' ")
    match = _TITLE.search(head.partition("```")[0])
    return (match[1] or match[2]).rstrip("# ") if match else ""
