"""The web search providers. Each turns one query into one request."""

import asyncio
import base64
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import httpx

from sleuth.errors import SleuthError
from sleuth.tools.base import Link
from sleuth.tools.web.network import Network, Response, proxy_for
from sleuth.tools.web.pacing import Pacer, retry_after

MAX_HITS = 10
REPLY_BYTES = 5_000_000


class OutageError(SleuthError):
    """The provider gave no usable reply. That says nothing about what exists."""


class ThrottledError(OutageError):
    def __init__(self, reason: str, wait: float | None) -> None:
        super().__init__(reason)
        self.wait = wait


class MaybeEmptyError(OutageError):
    """No results, from a provider that looks the same when it is throttled."""


class Provider(ABC):
    name: str
    advice: str
    """What to check when it cannot be reached."""
    pacer: Pacer
    max_characters = 400
    max_words = 50

    @abstractmethod
    async def search(self, query: str) -> list[Link]:
        """Hits, best first. Raises OutageError or FetchError."""

    def broader(self, query: str) -> str | None:
        """A second query to try when this one finds nothing."""
        return None

    def check(self, response: Response) -> None:
        if response.status == 429:
            wait = retry_after(response.headers.get("retry-after"))
            raise ThrottledError(f"it is throttling searches (HTTP 429); {self.advice}", wait)
        if response.status != 200:
            raise OutageError(f"it answered HTTP {response.status}; {self.advice}")

    def json_object(self, response: Response) -> dict[str, Any]:
        self.check(response)
        try:
            reply = json.loads(response.body)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise self.malformed()
        return reply

    def links(self, results: object, url_key: str = "url") -> list[Link]:
        if not isinstance(results, list):
            raise self.malformed()
        return [
            Link(result[url_key], str(result.get("title") or ""))
            for result in results
            if isinstance(result, dict) and isinstance(result.get(url_key), str)
        ]

    def malformed(self) -> OutageError:
        return OutageError(f"its reply is not a list of results; {self.advice}")


class Searxng(Provider):
    name = "searxng"
    advice = "check SLEUTH_SEARXNG_URL and that instance's limiter"
    max_words = 32  # Engines behind it ignore the rest.

    def __init__(self, network: Network, base_url: str) -> None:
        self._network = network
        self._base_url = base_url
        self.pacer = Pacer(concurrency=16)

    async def search(self, query: str) -> list[Link]:
        url = httpx.URL(self._base_url)
        headers = {"Accept": "application/json"}
        if url.userinfo:
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers["Authorization"] = f"Basic {login}"
        url = url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")
        # SearXNG reads '!x', ':x' and '<3' as commands, and '!!x' as a redirect to another site.
        query = " ".join(word.lstrip("!:<") or word for word in query.split())
        url = url.copy_merge_params({"q": query, "format": "json"})
        response = await self._network.send(url, headers=headers, limit=REPLY_BYTES)
        if response.status == 403:
            raise OutageError(
                "it refuses JSON (HTTP 403); add json to search.formats in its settings.yml"
            )
        reply = self.json_object(response)
        links = self.links(reply.get("results"))
        if not links and reply.get("unresponsive_engines"):
            raise OutageError(
                "it found nothing and some of its engines did not respond; "
                "wait a few minutes, or enable more engines in its settings.yml"
            )
        return links


class Tavily(Provider):
    name = "tavily"
    advice = "check TAVILY_API_KEY and its plan's limits"

    def __init__(
        self, network: Network, key: str, base_url: str = "https://api.tavily.com"
    ) -> None:
        self._network = network
        self._key = key.strip()
        self._base_url = base_url
        self.pacer = Pacer(0.6, burst=8, concurrency=8)

    async def search(self, query: str) -> list[Link]:
        request = {"query": query, "max_results": MAX_HITS, "search_depth": "basic"}
        response = await self._network.send(
            httpx.URL(f"{self._base_url}/search"),
            headers={"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"},
            content=json.dumps(request).encode(),
            limit=REPLY_BYTES,
        )
        return self.links(self.json_object(response).get("results"))


class Brave(Provider):
    name = "brave"
    advice = "check BRAVE_API_KEY and its plan's limits"

    def __init__(
        self, network: Network, key: str, base_url: str = "https://api.search.brave.com"
    ) -> None:
        self._network = network
        self._key = key.strip()
        self._base_url = base_url
        # One at a time, since each reply says when the next request may go.
        self.pacer = Pacer(concurrency=1)

    async def search(self, query: str) -> list[Link]:
        parameters = {"q": query, "count": str(MAX_HITS), "text_decorations": "false"}
        response = await self._network.send(
            httpx.URL(f"{self._base_url}/res/v1/web/search", params=parameters),
            headers={"X-Subscription-Token": self._key, "Accept": "application/json"},
            limit=REPLY_BYTES,
        )
        second_left, month_left = _pair(response.headers, "x-ratelimit-remaining")
        if not second_left:
            self.pacer.hold(_pair(response.headers, "x-ratelimit-reset")[0] or 1)
        # A plan with no monthly cap reports 0 left of 0.
        capped = _pair(response.headers, "x-ratelimit-limit")[1] != 0
        if response.status == 429 and month_left == 0 and capped:
            raise OutageError(f"this month's quota is spent; {self.advice}")
        web = self.json_object(response).get("web") or {}
        return self.links(web.get("results", []) if isinstance(web, dict) else None)


def _pair(headers: Mapping[str, str], name: str) -> tuple[float | None, float | None]:
    """Brave's two figures: for this second, then for this month."""
    first, _, second = headers.get(name, "").partition(",")
    return retry_after(first), retry_after(second)


class Ddgs(Provider):
    name = "ddgs"
    advice = "check the network, or set SLEUTH_SEARXNG_URL, TAVILY_API_KEY or BRAVE_API_KEY"
    max_words = 32

    def __init__(self) -> None:
        self.pacer = Pacer(1, burst=2, concurrency=2)

    async def search(self, query: str) -> list[Link]:
        return self.links(await asyncio.to_thread(self._search, query), "href")

    def _search(self, query: str) -> list[dict[str, Any]]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        proxy = os.environ.get("DDGS_PROXY") or proxy_for(httpx.URL("https://duckduckgo.com"))
        try:
            return DDGS(proxy=proxy).text(query, max_results=MAX_HITS)
        except DDGSException as error:
            if str(error).startswith("No results"):
                raise MaybeEmptyError("it found nothing, or is being throttled") from error
            raise OutageError(f"its engines could not be reached; {self.advice}") from error
