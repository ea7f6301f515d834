"""A Python user's own LangChain tools."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from sleuth.errors import UsageError
from sleuth.tools.base import Tool, ToolContext, ToolError, ToolResult
from sleuth.tools.outside import (
    DESCRIPTION_TOKENS,
    as_evidence,
    as_text,
    object_schema,
    one_line,
    safe_name,
)

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

CALL_SECONDS = 120.0


def from_langchain(tool: BaseTool) -> Tool:
    """A synchronous tool runs in a thread. Whatever it raises costs only that call."""
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool

    if not isinstance(tool, BaseTool):
        raise UsageError(
            f"A {type(tool).__name__} is not a LangChain tool; "
            "wrap the function with @langchain_core.tools.tool."
        )
    name = safe_name(tool.name)

    async def run(args: dict[str, Any], context: ToolContext) -> ToolResult:
        # Called this way, a tool that handles its own errors still reports them as errors.
        call = {"type": "tool_call", "id": name, "name": tool.name, "args": dict(args)}
        try:
            async with asyncio.timeout(CALL_SECONDS) as limit:
                reply = await tool.ainvoke(call)
        except Exception as error:
            if limit.expired():
                raise ToolError(f"{name} gave no result within {CALL_SECONDS:g} s.") from None
            reason = one_line(f"{type(error).__name__}: {error}", 80)
            raise ToolError(f"{name} failed: {reason}") from error
        if not isinstance(reply, ToolMessage):
            raise ToolError(f"{name} returned a {type(reply).__name__}, which is not a result.")
        text = _text_of(reply.content)
        if reply.status == "error":
            raise ToolError(f"{name} failed: {one_line(text, 80)}")
        return await asyncio.to_thread(as_evidence, f"tool:{name}", name, args, text)

    return Tool(name, one_line(tool.description, DESCRIPTION_TOKENS) or name, _schema(tool), run)


def _schema(tool: BaseTool) -> dict[str, Any]:
    from pydantic import PydanticUserError

    try:
        schema = tool.tool_call_schema
        if tool.args_schema is None and "tool_input" in tool.args:
            # A plain Tool(func=...) takes one string.
            schema = {"properties": tool.args, "required": ["tool_input"]}
        elif not isinstance(schema, dict):
            describe = getattr(schema, "model_json_schema", None) or schema.schema
            schema = describe()
        return object_schema({k: v for k, v in schema.items() if k not in ("title", "description")})
    except (ValueError, PydanticUserError) as error:
        reason = one_line(str(error), 40)
        raise UsageError(
            f"The tool {tool.name} cannot be offered ({reason}); give its arguments JSON types."
        ) from None


def _text_of(content: str | list[Any]) -> str:
    if isinstance(content, str):
        return "" if content == "null" else content  # LangChain's spelling of None.
    return "\n\n".join(filter(None, map(_block_text, content)))


def _block_text(block: object) -> str:
    """LangChain takes any record with a "type" such as "file" for a content block."""
    if isinstance(block, dict):
        if block.get("type") == "text" and "text" in block:
            return as_text(block["text"])
        if block.keys() & {"base64", "image_url", "source_type"}:
            return ""
    return as_text(block)
