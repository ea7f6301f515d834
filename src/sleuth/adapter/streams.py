"""Replies that take a while: they notice a client that leaves, and a server that shuts down."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Mapping
from contextlib import aclosing
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from sleuth.adapter.errors import NO_RETRY, ApiError, as_api_error
from sleuth.adapter.logs import current_run

T = TypeVar("T")
KEEP_ALIVE_SECONDS = 5.0


def data_frame(payload: object) -> str:
    # ASCII only: some clients also split lines at U+2028 and its kind.
    return f"data: {json.dumps(payload, separators=(',', ':'))}\n\n"


async def while_connected(
    work: Coroutine[Any, Any, T], receive: Receive, drained: asyncio.Event
) -> T:
    """The work's result. If it is cut short, it has cleaned up before this raises."""
    working = asyncio.create_task(work)
    gone, cut = asyncio.create_task(_disconnect(receive)), asyncio.create_task(drained.wait())
    tasks: list[asyncio.Task[Any]] = [working, gone, cut]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    if working in done:
        return working.result()
    if gone in done:
        raise ClientDisconnect
    message = "The server shut down before the answer was complete."
    if run_id := current_run.get():
        message += f" Ask again, or get it from /v1/runs/{run_id} when a server is up."
    raise ApiError(503, "shutting_down", message, NO_RETRY)


class EventStream(StreamingResponse):
    """Server-sent events. `farewell` words a failure, and `close` runs however the stream ends."""

    def __init__(
        self,
        frames: AsyncGenerator[str, None],
        drained: asyncio.Event,
        farewell: Callable[[ApiError], str],
        close: Callable[[], Awaitable[None]] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no", **(headers or {})}
        super().__init__(frames, headers=unbuffered, media_type="text/event-stream")
        self._frames, self._drained, self._farewell, self._close = frames, drained, farewell, close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: str, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        async def relay() -> None:
            async with aclosing(self._frames) as frames:
                async for frame in frames:
                    await write(frame)

        async def keep_alive() -> None:
            while True:
                await asyncio.sleep(KEEP_ALIVE_SECONDS)
                await write(": keep-alive\n\n")

        ending, pulse = "", asyncio.create_task(keep_alive())
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await while_connected(relay(), receive, self._drained)
        except ClientDisconnect:
            return
        except Exception as error:  # noqa: BLE001 - the status is sent, so the stream must say it
            ending = self._farewell(as_api_error(error))
        finally:
            pulse.cancel()
            if self._close:
                await self._close()
        await write(ending, more=False)


async def _disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
