"""The chat models that Sleuth calls."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sleuth.errors import UsageError
from sleuth.llm.attempts import (
    Attempts,
    BadReplyError,
    Target,
    call_failures,
    describe,
    key_refused,
    not_an_api,
    unreachable,
)
from sleuth.llm.endpoint import Clients, Endpoint, find_endpoint
from sleuth.llm.errors import CutOffError, ModelError, StreamBrokenError
from sleuth.llm.quirks import OCI_DEFAULT_MODEL, OCI_SUCCESSOR_MODEL, Message, Quirks, Request
from sleuth.llm.reasoning import split_reasoning
from sleuth.llm.streaming import answer_text
from sleuth.llm.wire import Reply, Spend
from sleuth.settings import Settings

if TYPE_CHECKING:
    from httpx2 import Response

__all__ = ["ChatModel", "Message", "Models", "Spend", "open_models"]

PROBE_SECONDS = 3.0


class ChatModel:
    """One model. Calls may run at once, from any thread or loop; each raises only ModelError."""

    def __init__(
        self,
        endpoint: Endpoint,
        name: str,
        *,
        setting: str = "SLEUTH_LLM_MODEL",
        successor: str | None = None,
    ) -> None:
        self._endpoint = endpoint
        self._target = Target(endpoint, name, setting, Quirks(name), successor)
        self._clients = Clients(endpoint)

    @property
    def name(self) -> str:
        return self._target.name

    async def complete(
        self,
        messages: list[Message],
        *,
        max_tokens: int,
        schema: dict[str, Any] | None = None,
        spend: Spend | None = None,
    ) -> str:
        """The reply without its reasoning. One that was cut off is returned as it is."""
        create = (await self._clients.for_this_loop()).chat.completions.with_raw_response.create
        attempts = Attempts(self._target, Request(messages, max_tokens, schema))
        while True:
            body = attempts.body()
            try:
                async with asyncio.timeout(self._endpoint.timeout):
                    with _charged_if_abandoned(body, spend):
                        raw = await create(**body, extra_headers=self._endpoint.headers())
                return self._read_whole(raw.http_response, body, attempts, spend)
            except call_failures() as error:
                pause = attempts.pause_after(error)
            await asyncio.sleep(pause)

    def complete_sync(
        self,
        messages: list[Message],
        *,
        max_tokens: int,
        schema: dict[str, Any] | None = None,
        spend: Spend | None = None,
    ) -> str:
        create = self._clients.blocking().chat.completions.with_raw_response.create
        attempts = Attempts(self._target, Request(messages, max_tokens, schema))
        while True:
            body = attempts.body()
            try:
                with _charged_if_abandoned(body, spend):
                    raw = create(**body, extra_headers=self._endpoint.headers())
                return self._read_whole(raw.http_response, body, attempts, spend)
            except call_failures() as error:
                pause = attempts.pause_after(error)
            time.sleep(pause)

    async def stream(
        self, messages: list[Message], *, max_tokens: int, spend: Spend | None = None
    ) -> AsyncGenerator[str, None]:
        """The reply's text as it is written. Close the generator to stop the model.

        A failure before the first text is retried here. After it, StreamBrokenError leaves the
        continuation to the caller, who knows how much of the text was released.
        """
        client = await self._clients.for_this_loop()
        create = client.chat.completions.with_raw_response.create
        endpoint, quirks = self._endpoint, self._target.quirks
        attempts = Attempts(self._target, Request(messages, max_tokens, stream=True))
        has_yielded = False
        while True:
            body = attempts.body()
            reply = Reply(body["messages"])
            try:
                with _charged_if_abandoned(body, spend):
                    raw = await create(**body, extra_headers=endpoint.headers())
                response = raw.http_response
                try:
                    self._accept(response, attempts, spend)
                    pieces = answer_text(client, response, reply, quirks, endpoint.timeout)
                    async with aclosing(pieces):
                        async for piece in pieces:
                            has_yielded = True
                            yield piece
                finally:
                    reply.charge(spend)
                    await response.aclose()
                break
            except call_failures() as error:
                if has_yielded:
                    raise StreamBrokenError(
                        f"The reply of {self.name} broke off ({describe(endpoint, error)})."
                    ) from None
                pause = attempts.pause_after(error)
            await asyncio.sleep(pause)
        if reply.finish_reason == "length":
            raise CutOffError(f"The reply of {self.name} reached its limit of tokens.")
        self._refuse_filtered(reply)

    async def reachable(self) -> str | None:
        """None when the endpoint answers and takes the key, else the problem. Costs no tokens."""
        client = await self._clients.for_this_loop()
        from openai import APIStatusError

        endpoint = self._endpoint
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                await client.get("/models", cast_to=bytes, options={"headers": endpoint.headers()})
        except APIStatusError as error:
            # Many endpoints have no list of models, or keep it from a key that may still chat.
            status = error.status_code
            if status == 401:
                return str(key_refused(endpoint, "HTTP 401"))
            if status < 400:
                return str(not_an_api(endpoint, f"HTTP {status}"))
            if status >= 500 and status != 501:
                return str(unreachable(endpoint, f"HTTP {status}"))
        except call_failures() as error:
            return str(unreachable(endpoint, describe(endpoint, error)))
        return None

    async def aclose(self) -> None:
        await self._clients.aclose()

    def _accept(self, response: Response, attempts: Attempts, spend: Spend | None) -> None:
        if "text/html" in response.headers.get("content-type", ""):
            raise not_an_api(self._endpoint, "it sent a web page")
        attempts.accepted()
        notices = [self._target.notice]
        if retirement := response.headers.get("model-retirement-info"):
            notices.append(
                f"{self.name} is to be retired ({self._endpoint.quote_safely(retirement)}). "
                f"Set {self._target.setting} to another model."
            )
        if spend:
            spend.notices += [text for text in notices if text and text not in spend.notices]

    def _read_whole(
        self, response: Response, body: dict[str, Any], attempts: Attempts, spend: Spend | None
    ) -> str:
        self._accept(response, attempts, spend)
        reply = Reply(body["messages"])
        try:
            text = reply.add(response.json())
        except ValueError:
            raise BadReplyError("it is not JSON") from None
        finally:
            reply.charge(spend)
        if reply.finish_reason in (None, "error"):
            raise BadReplyError("it holds no message")
        self._refuse_filtered(reply)
        text, lone_close = split_reasoning(text, whole=reply.finish_reason != "length")
        self._target.quirks.unopened_reasoning |= lone_close
        return text

    def _refuse_filtered(self, reply: Reply) -> None:
        if reply.finish_reason == "content_filter":
            raise ModelError(
                f"The content filter of {self.name} stopped the reply. "
                f"Reword the question, or change {self._target.setting}."
            )


@contextmanager
def _charged_if_abandoned(body: dict[str, Any], spend: Spend | None) -> Iterator[None]:
    """A model that we stop waiting for has still read the prompt."""
    from httpx2 import ReadTimeout

    try:
        yield
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) or isinstance(error.__cause__, ReadTimeout):
            Reply(body["messages"]).charge(spend)
        raise


@dataclass(frozen=True)
class Models:
    writer: ChatModel
    planner: ChatModel
    memory: ChatModel | None

    async def aclose(self) -> None:
        for model in {self.writer, self.planner, self.memory}:
            if model:
                await model.aclose()


def open_models(settings: Settings) -> Models | None:
    """The configured models, or None. Nothing is imported or contacted until the first call."""
    if not settings.has_model:
        return None
    endpoint = find_endpoint(settings)
    if settings.llm_model:
        writer = ChatModel(endpoint, settings.llm_model.strip())
    elif endpoint.is_oci:
        writer = ChatModel(endpoint, OCI_DEFAULT_MODEL, successor=OCI_SUCCESSOR_MODEL)
    else:
        raise UsageError("SLEUTH_LLM_BASE_URL is set, so set SLEUTH_LLM_MODEL too.")

    # Roles with the same model share one object, and so what it learns.
    by_name = {writer.name: writer}

    def for_role(name: str | None, setting: str) -> ChatModel:
        name = (name or "").strip() or writer.name
        return by_name.setdefault(name, ChatModel(endpoint, name, setting=setting))

    planner = for_role(settings.planner_model, "SLEUTH_PLANNER_MODEL")
    if (settings.memory_model or "").strip().lower() == "none":
        return Models(writer, planner, None)
    return Models(writer, planner, for_role(settings.memory_model, "SLEUTH_MEMORY_MODEL"))
