"""What models refuse, as data, and the request that is left once those parts are gone."""

import json
import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

Message = dict[str, str]

OCI_DEFAULT_MODEL = "xai.grok-4"
OCI_SUCCESSOR_MODEL = "xai.grok-4.3"

_FORMAT = r"response.?format|json.?(schema|object|mode)|structured output|grammar|guided"
REFUSALS = {
    "max_tokens": r"max_?tokens",
    "max_completion_tokens": r"max_?completion_?tokens",
    "temperature": r"temperature",
    "stream_options": r"stream_?options|include_?usage",
    "json_schema": _FORMAT + r"|schema",
    "json_object": _FORMAT,
    "system_role": r"system (role|message|prompt)|developer instruction|support 'system'",
}
"""Each optional feature of a request, and the words by which a server refuses it."""

KNOWN_REFUSALS = {
    r"(^|[/.])(o[134]|gpt-5)\b": {"max_tokens", "temperature"},
}
"""By model name. An entry only saves the failed call from which it would be learnt."""

UNOPENED_REASONING = r"deepseek-r1|qwq|thinking"
"""Models whose chat template opens the reasoning block, so that a reply may only close it."""


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    max_tokens: int
    schema: dict[str, Any] | None = None
    stream: bool = False

    def features(self, refused: Set[str]) -> list[str]:
        """The features to use: of each group of alternatives, the first that is not refused."""
        groups = [["max_tokens", "max_completion_tokens"], ["temperature"]]
        if self.stream:
            groups.append(["stream_options"])
        if self.schema is not None:
            groups.append(["json_schema", "json_object"])
        if any(message["role"] == "system" for message in self.messages):
            groups.append(["system_role"])
        allowed = ([name for name in group if name not in refused] for group in groups)
        return [names[0] for names in allowed if names]

    def body(self, model: str, refused: Set[str], ceiling: int | None) -> dict[str, Any]:
        features = self.features(refused)
        messages = self.messages if "system_role" in features else _without_system(self.messages)
        if self.schema is not None and "json_schema" not in features:
            messages = _asking_for(self.schema, messages)
        limit = min(self.max_tokens, ceiling or self.max_tokens)
        described = {"name": "reply", "schema": self.schema, "strict": False}
        fields: dict[str, dict[str, Any]] = {
            "max_tokens": {"max_tokens": limit},
            "max_completion_tokens": {"max_completion_tokens": limit},
            "temperature": {"temperature": 0},
            "stream_options": {"stream_options": {"include_usage": True}},
            "json_schema": {"response_format": {"type": "json_schema", "json_schema": described}},
            "json_object": {"response_format": {"type": "json_object"}},
        }
        body: dict[str, Any] = {"model": model, "messages": [_encodable(m) for m in messages]}
        if self.stream:
            body["stream"] = True
        for feature in features:
            body |= fields.get(feature, {})
        return body


class Quirks:
    """What is known about one model. It grows with each refusal, for the life of the process."""

    def __init__(self, model: str) -> None:
        self.refused: set[str] = set()
        for pattern, features in KNOWN_REFUSALS.items():
            if re.search(pattern, model, re.I):
                self.refused |= features
        self.token_ceiling: int | None = None
        self.unopened_reasoning = bool(re.search(UNOPENED_REASONING, model, re.I))


def refused_feature(complaint: str, features: list[str]) -> str | None:
    """The feature that a complaint names first: what follows is often advice, or an echo."""
    matches = ((re.search(REFUSALS[name], complaint, re.I), name) for name in features)
    named = [(match.start(), name) for match, name in matches if match]
    return min(named)[1] if named else None


def stated_ceiling(complaint: str, asked: int) -> int | None:
    """The limit in a complaint such as 'max_tokens is too large: at most 4096'."""
    if not re.search(r"too (large|high)|at most|less than|maximum|exceed|range|<=", complaint):
        return None
    numbers = (int(digits) for digits in re.findall(r"(?<![\w.-])\d{2,7}\b", complaint))
    return max((number for number in numbers if 16 <= number < asked), default=None)


def _without_system(messages: list[Message]) -> list[Message]:
    instructions = [message["content"] for message in messages if message["role"] == "system"]
    rest = [message for message in messages if message["role"] != "system"]
    if not instructions:
        return messages
    if rest and rest[0]["role"] == "user":
        instructions.append(rest.pop(0)["content"])
    return [{"role": "user", "content": "\n\n".join(instructions)}, *rest]


def _asking_for(schema: dict[str, Any], messages: list[Message]) -> list[Message]:
    """The server will not enforce the schema, so the model has to read it."""
    compact = json.dumps(schema, separators=(",", ":"), ensure_ascii=False)
    *earlier, last = messages
    content = f"{last['content']}\n\nReply with only JSON that fits this schema: {compact}"
    return [*earlier, last | {"content": content}]


def _encodable(message: Message) -> Message:
    """A lone surrogate, as from a badly decoded page, cannot be sent as UTF-8."""
    return message | {"content": message["content"].encode(errors="replace").decode()}
