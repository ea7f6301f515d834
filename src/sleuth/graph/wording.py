"""Short phrases for progress lines."""

import json

from sleuth.evidence.inert import plain_line
from sleuth.graph.state import PlannedCall


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("ch") else "s"
    return f"{count} {noun}{ending}"


def describe_call(call: PlannedCall, limit: int = 200) -> str:
    arguments = ", ".join(json.dumps(value, ensure_ascii=False) for value in call["args"].values())
    return plain_line(f"{call['tool']}({arguments})", limit)
