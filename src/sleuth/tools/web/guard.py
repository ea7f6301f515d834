"""Which URLs and addresses may be fetched."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from sleuth.tools.web.errors import FetchError, PrivateAddressError

Resolver = Callable[[str, int], Awaitable[Sequence[str]]]
"""The addresses of a host and port. Raises OSError when there are none."""

MAX_URL_LENGTH = 4096
LOOKUP_SECONDS_BEHIND_PROXY = 1.5

_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".home.arpa")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not marked private by every supported Python; the second is Azure's platform address.
_ALSO_PRIVATE = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def parse_url(text: str) -> httpx.URL:
    if len(text) > MAX_URL_LENGTH:
        raise FetchError(f"the URL is over {MAX_URL_LENGTH} characters long")
    try:
        url = httpx.URL(text)
        valid = bool(url.host) and "%" not in url.host and 0 < port_of(url) < 65536
    except (httpx.InvalidURL, ValueError):
        raise FetchError("it is not a valid URL") from None
    if url.scheme not in ("http", "https"):
        raise FetchError("only http and https URLs can be read")
    if not valid:
        raise FetchError("it is not a valid URL")
    if url.userinfo:
        raise FetchError("URLs with a user name or password are not fetched")
    return url


def port_of(url: httpx.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


def host_of(url: httpx.URL) -> str:
    """The host, with its port unless that is the default."""
    return url.netloc.decode()


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(int(address) & 0xFFFF_FFFF))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        return address in _GLOBAL_UNICAST and address.is_global
    special = address.is_multicast or any(address in network for network in _ALSO_PRIVATE)
    return address.is_global and not special


@cache
def _lookup_threads() -> ThreadPoolExecutor:
    """A lookup cannot be interrupted, so dead names must not use up the loop's few threads."""
    return ThreadPoolExecutor(32, thread_name_prefix="sleuth-dns")


async def resolve_by_system(host: str, port: int) -> list[str]:
    lookup = partial(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    found = await asyncio.get_running_loop().run_in_executor(_lookup_threads(), lookup)
    return [str(entry[4][0]) for entry in found]


class Guard:
    def __init__(self, allow_hosts: Iterable[str], resolve: Resolver) -> None:
        self._allowed = {_entry(entry) for entry in allow_hosts}
        self._resolve = resolve

    def lists(self, url: httpx.URL) -> bool:
        """Whether SLEUTH_ALLOW_HOSTS names its host."""
        return self._lists(url.raw_host.decode(), port_of(url))

    def check_name(self, url: httpx.URL) -> None:
        """Refuse what is known to be private without asking DNS."""
        host, port = url.raw_host.decode(), port_of(url)
        if not self._lists(host, port) and _is_private_name(host):
            raise PrivateAddressError(_place(host, port))

    async def check_for_proxy(self, url: httpx.URL) -> None:
        """A proxy resolves names itself, and may be the only one here that can."""
        host, port = url.raw_host.decode(), port_of(url)
        if self._lists(host, port):
            return
        try:
            await asyncio.wait_for(self.addresses(host, port), LOOKUP_SECONDS_BEHIND_PROXY)
        except OSError:
            if "." not in host.rstrip("."):
                raise PrivateAddressError(_place(host, port)) from None

    async def addresses(self, host: str, port: int) -> list[str]:
        """Where to connect. Resolving the name again could give an address that was not checked."""
        try:
            found = [host] if _literal(host) else list(await self._resolve(host, port))
        except UnicodeError as error:
            raise OSError("not a host name") from error
        if not found:
            raise OSError("no address")
        if not self._lists(host, port) and not all(is_public(ip_address(one)) for one in found):
            raise PrivateAddressError(_place(host, port))
        return list(dict.fromkeys(found))

    def _lists(self, host: str, port: int) -> bool:
        host = host.rstrip(".")
        return (host, port) in self._allowed or (host, None) in self._allowed


def _literal(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _is_private_name(host: str) -> bool:
    host = host.rstrip(".")
    if address := _literal(host):
        return not is_public(address)
    try:  # Resolvers also take forms such as 2130706433 and 0x7f.1.
        return not is_public(IPv4Address(socket.inet_aton(host)))
    except (OSError, ValueError):
        return f".{host}".endswith(_LOCAL_SUFFIXES)


def _place(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _entry(text: str) -> tuple[str, int | None]:
    """An entry is 'host' or 'host:port'; a pasted URL is understood too."""
    if _literal(text):
        return text.lower(), None
    try:
        url = httpx.URL(text if "://" in text else f"//{text}")
    except (httpx.InvalidURL, ValueError):
        return text, None
    return url.raw_host.decode().rstrip("."), port_of(url) if url.scheme else url.port
