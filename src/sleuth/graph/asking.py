"""One model call that must return JSON."""

import asyncio
from collections.abc import Sequence
from typing import Any

from sleuth.graph.budget import Section, prompts
from sleuth.graph.context import Visit
from sleuth.llm.client import ChatModel
from sleuth.llm.errors import ContextTooLongError, ModelError
from sleuth.llm.replies import parse_json

REPLY_TOKENS = 2000
"""Reasoning models spend much of this before their first visible token."""
TOO_LONG = "The prompt does not fit the model even when trimmed. Lower SLEUTH_CONTEXT_TOKENS."


async def ask_for_json(
    visit: Visit, model: ChatModel, system: str, sections: Sequence[Section], schema: dict[str, Any]
) -> object:
    """The reply's JSON, or None. Raises ModelError, or TimeoutError at the run's time limit."""
    async with asyncio.timeout(visit.seconds_left):
        for messages in prompts(visit, system, sections):
            try:
                reply = await model.complete(
                    messages, max_tokens=REPLY_TOKENS, schema=schema, spend=visit.spend
                )
            except ContextTooLongError:
                continue
            return parse_json(reply)
    raise ModelError(TOO_LONG)
