"""How often, and how many at once, one host or provider is asked."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC
from email.utils import parsedate_to_datetime
from time import monotonic

from sleuth.schema import now
from sleuth.tools.web.errors import FetchError

LONGEST_HOLD = 3600.0


class Pacer:
    """Lets `burst` requests start at once, then one every `interval` seconds."""

    def __init__(self, interval: float = 0, burst: int = 1, concurrency: int = 4) -> None:
        self.interval = interval
        self.burst = burst
        self._slots = asyncio.Semaphore(concurrency)
        self._queue = asyncio.Lock()
        self._last_due = -math.inf
        self._held_until = -math.inf

    def hold(self, seconds: float) -> None:
        """Start nothing for that long."""
        self._held_until = max(self._held_until, monotonic() + min(seconds, LONGEST_HOLD))

    @asynccontextmanager
    async def turn(self, patience: float) -> AsyncIterator[None]:
        """Wait for a turn; fail at once if the next one is over `patience` seconds away."""
        async with self._slots:
            async with self._queue:
                # The turn is booked only once it has come, so a cancelled wait costs nothing.
                while (wait := self._next_turn() - monotonic()) > 0:
                    if wait > patience:
                        raise FetchError(f"it asks for a pause of {math.ceil(wait)} s more")
                    await asyncio.sleep(wait)
                self._last_due = max(self._last_due + self.interval, monotonic())
            yield

    def _next_turn(self) -> float:
        return max(self._last_due + (2 - self.burst) * self.interval, self._held_until)


def retry_after(header: str | None) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or a date."""
    if not header:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            moment = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            return None
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now()).total_seconds()
    return max(seconds, 0) if math.isfinite(seconds) else None
