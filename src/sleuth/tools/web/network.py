"""One HTTP exchange on a kept connection: no cookies, no redirects, TLS checked.

Built on httpcore, because httpx offers no way to choose the address that is connected to.
"""

import asyncio
import ssl
import urllib.request
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import metadata, util
from ipaddress import ip_address, ip_network
from typing import Any, cast

import httpcore
import httpx

from sleuth.tools.web.bodies import ACCEPTED_ENCODINGS, read_body
from sleuth.tools.web.errors import FetchError
from sleuth.tools.web.guard import Guard, host_of, port_of

PRODUCT = "Sleuth"
NEXT_ADDRESS_AFTER = 2.0
"""Seconds for one of a host's addresses to answer, when it has more."""

_FAILURES = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.TimeoutException,
    OSError,
)


@dataclass(frozen=True)
class Response:
    status: int
    headers: httpx.Headers
    body: bytes
    whole: bool
    """False when the body is over the limit, and so cut or not read."""


def user_agent(contact: str | None) -> str:
    try:
        version = metadata.version("sleuth-agent")
    except metadata.PackageNotFoundError:
        version = "0"
    contact = " ".join((contact or "").split()).encode("ascii", "backslashreplace").decode()
    return f"{PRODUCT}/{version} (research agent{'; ' if contact else ''}{contact})"


def proxy_for(url: httpx.URL) -> str | None:
    """What HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY say about that URL."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or any(_exempts(entry, url) for entry in proxies.get("no", "").split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, url: httpx.URL) -> bool:
    entry, host = entry.strip().lower(), url.raw_host.decode()
    try:
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        names = (f".{host}", f".{host}:{port_of(url)}")
        domain = entry.lstrip("*.")
        return any(name.endswith(f".{domain}") for name in names) if domain else entry == "*"


class Network:
    """With a guard, for URLs from outside; without, for services that the operator chose."""

    def __init__(self, contact: str | None, guard: Guard | None = None) -> None:
        self._contact = contact
        self._guard = guard
        self._user_agent = ""
        self._tls: ssl.SSLContext | None = None
        self._loading_tls = asyncio.Lock()
        self._pools: dict[tuple[str, str | None], httpcore.AsyncConnectionPool] = {}

    async def send(
        self,
        url: httpx.URL,
        *,
        limit: int,
        headers: Mapping[str, str] | None = None,
        content: bytes | None = None,
    ) -> Response:
        """GET, or POST when there is content. The caller sets the deadline."""
        proxy = proxy_for(url)
        if self._guard:
            self._guard.check_name(url)
            if proxy:
                await self._guard.check_for_proxy(url)
        self._user_agent = self._user_agent or user_agent(self._contact)
        sent = {
            "Host": host_of(url),
            "User-Agent": self._user_agent,
            "Accept": "*/*",
            "Accept-Encoding": ACCEPTED_ENCODINGS,
            **(headers or {}),
        }
        try:
            pool = await self._pool(url.scheme, proxy)
            try:
                return await _exchange(pool, url, sent, content, limit)
            except (httpcore.RemoteProtocolError, httpcore.ReadError):
                # Most often a kept connection that the server closed at the same moment.
                return await _exchange(pool, url, sent, content, limit)
        except _FAILURES as error:
            raise _explained(error, host_of(url), proxied=bool(proxy)) from error

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    async def _pool(self, scheme: str, proxy: str | None) -> httpcore.AsyncConnectionPool:
        if scheme == "https" or (proxy or "").startswith("https:"):
            async with self._loading_tls:
                self._tls = self._tls or await asyncio.to_thread(_load_tls)
        if (scheme, proxy) not in self._pools:
            self._pools[scheme, proxy] = httpcore.AsyncConnectionPool(
                ssl_context=self._tls,
                proxy=_proxy(proxy, self._tls) if proxy else None,
                max_connections=None,
                max_keepalive_connections=64,
                keepalive_expiry=30,
                network_backend=_Checked(self._guard) if self._guard and not proxy else None,
            )
        return self._pools[scheme, proxy]


class _Checked(httpcore.AsyncNetworkBackend):
    """Connects only to addresses that the guard returned. TLS still checks the host's name."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._sockets = cast(httpcore.AsyncNetworkBackend, httpcore.AnyIOBackend())

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        try:
            addresses = await self._guard.addresses(host, port)
        except OSError as error:
            raise FetchError(f"the name {host} was not found", blame=host) from error
        # IPv4 first: a broken IPv6 route hangs instead of failing.
        *others, last = sorted(addresses, key=lambda address: ":" in address)
        for address in others:
            try:
                return await self._sockets.connect_tcp(address, port, NEXT_ADDRESS_AFTER)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return await self._sockets.connect_tcp(last, port, timeout)


async def _exchange(
    pool: httpcore.AsyncConnectionPool,
    url: httpx.URL,
    headers: Mapping[str, str],
    content: bytes | None,
    limit: int,
) -> Response:
    target = httpcore.URL(
        scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
    )
    method = "GET" if content is None else "POST"
    sent = [(name.encode(), value.encode()) for name, value in headers.items()]
    async with pool.stream(method, target, headers=sent, content=content) as response:
        received = httpx.Headers(response.headers)
        encoding = received.get("content-encoding", "") if response.status != 304 else ""
        body, whole = await read_body(response.aiter_stream(), encoding, limit)
        return Response(response.status, received, body, whole)


def _load_tls() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise FetchError("no certificates could be loaded; check SSL_CERT_FILE") from error


def _proxy(address: str, tls: ssl.SSLContext | None) -> httpcore.Proxy:
    try:
        proxy = httpx.Proxy(address)
    except (ValueError, httpx.InvalidURL):
        raise FetchError("HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not a proxy URL") from None
    if proxy.url.scheme.startswith("socks") and not util.find_spec("socksio"):
        raise FetchError("a SOCKS proxy is set; run `pip install socksio` to use it")
    secure = proxy.url.scheme == "https"
    return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth, ssl_context=tls if secure else None)


def _explained(error: BaseException, host: str, *, proxied: bool) -> FetchError:
    """Our own words only: the library's can quote a header, and so a key."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        wrapped = next((arg for arg in cause.args if isinstance(arg, BaseException)), None)
        cause = wrapped or cause.__cause__
    if isinstance(cause, ssl.SSLCertVerificationError):
        reason = (
            f"the TLS certificate of {host} is not trusted ({cause.verify_message}); "
            "for a private authority, set SSL_CERT_FILE"
        )
    elif cause:
        reason = f"the TLS connection to {host} failed"
    elif isinstance(error, httpcore.LocalProtocolError):
        return FetchError("a key or SLEUTH_CONTACT holds a character that HTTP forbids")
    elif proxied and isinstance(error, httpcore.ConnectError | httpcore.ProxyError):
        return FetchError(
            f"the proxy is down or refused {host}; check HTTP_PROXY, HTTPS_PROXY and NO_PROXY"
        )
    elif isinstance(error, httpcore.ConnectError | httpcore.ConnectTimeout):
        reason = f"no connection could be made to {host}"
    else:
        reason = f"{host} broke off its reply"
    return FetchError(reason, blame=host)
