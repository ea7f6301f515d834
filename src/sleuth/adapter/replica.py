"""The runner of one server process, with its limit on runs, its metrics and its shutdown."""

import asyncio
import logging
from asyncio import to_thread
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from starlette.requests import Request

from sleuth.adapter.access import Caller, identify
from sleuth.adapter.errors import ApiError
from sleuth.adapter.logs import current_run
from sleuth.adapter.metrics import Metrics
from sleuth.agent.backend import explain
from sleuth.agent.runner import Runner
from sleuth.errors import NotFoundError
from sleuth.memory.runs.records import Lease
from sleuth.memory.runs.requests import RunRequest
from sleuth.settings import Settings

logger = logging.getLogger(__name__)

START_SECONDS = 10
CLEARING_SECONDS = 1
"""For overdue starts to be withdrawn once the store takes writes again."""


class Replica(Runner):
    open_chats = 0
    _admitted = 0

    @property
    def settings(self) -> Settings:
        return self.services.settings

    @cached_property
    def metrics(self) -> Metrics:
        metrics = Metrics()
        metrics.active.set_function(lambda: self.active_runs)
        return metrics

    @cached_property
    def drained(self) -> asyncio.Event:
        """Set when a shutdown has waited long enough, and the streams that are left must end."""
        return asyncio.Event()

    @cached_property
    def _starting(self) -> set[asyncio.Timeout]:
        return set()

    @cached_property
    def _left(self) -> dict[str, bool]:
        """Runs whose chat closed while the store was down, and whether each is temporary."""
        return {}

    @property
    def is_busy(self) -> bool:
        return bool(self.active_runs or self.open_chats or self._admitted)

    @property
    def hands_runs_on(self) -> bool:
        """Until the server itself cuts the streams, a reader that leaves has pressed Stop."""
        return self.drained.is_set()

    @contextmanager
    def admit(self) -> Iterator[None]:
        """Hold a place while work starts, so that a burst cannot pass the limit."""
        if self.closing:
            message = "This server is shutting down. Try again."
            raise ApiError(503, "shutting_down", message, {"Retry-After": "1"})
        if self.active_runs + self._admitted >= (limit := self.settings.max_concurrent_runs):
            message = (
                f"This server is at its limit of {limit} runs at once. "
                "Try again shortly, or raise SLEUTH_MAX_CONCURRENT_RUNS."
            )
            raise ApiError(429, "too_many_runs", message, {"Retry-After": "5"})
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    async def start(self, request: RunRequest) -> str:
        """A locked store keeps running runs waiting, but a new question hears of it soon."""
        if self._withdrawals:
            await asyncio.wait(self._withdrawals, timeout=CLEARING_SECONDS)
        # While one start is overdue, more would only tie up the threads that reads need.
        if not self._withdrawals:
            with suppress(TimeoutError):
                async with asyncio.timeout(START_SECONDS) as deadline:
                    self._starting.add(deadline)
                    try:
                        return await super().start(request)
                    finally:
                        self._starting.remove(deadline)
        message = "The store takes no writes: it is locked or overloaded. Try again shortly."
        raise ApiError(503, "unavailable", message, {"Retry-After": "5"})

    async def leave(self, run_id: str, temporary: bool = False) -> None:
        """If the store is down, the run is cancelled or purged once it is back."""
        try:
            with suppress(NotFoundError):
                await super().leave(run_id, temporary)
        except Exception as error:
            if not explain(error):
                raise
            self._left[run_id] = temporary
        else:
            self._left.pop(run_id, None)

    def _wake(self, run_id: str) -> None:
        """A store that takes the events of other runs is busy, not locked, and worth the wait."""
        super()._wake(run_id)
        for deadline in self._starting:
            if not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time() + START_SECONDS)

    async def _reclaim(self) -> None:
        for run_id, temporary in list(self._left.items()):
            await self.leave(run_id, temporary)
        await super()._reclaim()

    async def _execute(self, lease: Lease, request: RunRequest, plan: Sequence[str] | None) -> None:
        """Every run passes here, whether it was started, resumed or picked up."""
        current_run.set(lease.run_id)
        logger.info("Run started")
        status = "stopped"
        try:
            await super()._execute(lease, request, plan)
            record = await to_thread(self.services.memory.runs.get, lease.run_id)
            if record.result and record.status != "cancelled":
                status = record.status
                if status != "waiting":
                    self.metrics.count_spend(record.result)
        except NotFoundError:
            pass  # A reset or a purge took it.
        finally:
            self.metrics.runs.labels(status).inc()
            logger.info("Run ended", extra={"status": status})


def replica_of(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


def caller_of(request: Request, claimed: str | None = None) -> Caller:
    claimed = claimed or request.query_params.get("user")
    return identify(request.headers, replica_of(request).settings, claimed)
