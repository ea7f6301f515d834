import os
import socket
from contextlib import ExitStack

import pytest

from sleuth.settings import load_settings
from sleuth.tools.base import ToolContext
from sleuth.tools.web import Web
from tests.support.web import FakeWeb


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No proxy of the developer's is used, and no name is ever looked up."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    lookup = socket.getaddrinfo

    def only_loopback(host, *args, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"{host!r} was looked up"
        return lookup(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(FakeWeb(**options))


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture
def other(serve):
    return serve()


class Client:
    def __init__(self, web):
        self.web = web
        self.tools = {tool.name: tool for tool in web.tools()}

    async def call(self, name, args, user="ada", question="What is it?", **context):
        return await self.tools[name].run(args, ToolContext(user, question, **context))

    async def search(self, query="anything", tool="web_search", **context):
        return await self.call(tool, {"query": query}, **context)

    async def fetch(self, url, **context):
        return await self.call("web_fetch", {"url": url}, **context)

    async def reread(self, *urls, **context):
        return await self.web.reread(urls, ToolContext("ada", "What is it?", **context))


async def resolve_to_loopback(host, port):
    return ["127.0.0.1"]


@pytest.fixture
async def connect(stores, site):
    """Makes clients that share one store, as separate processes would. `site` is their search."""
    opened = []

    def make(*, remembered=lambda user, query: [], resolve=resolve_to_loopback, **settings):
        base_urls = settings.pop("base_urls", None)
        settings = load_settings(**{"searxng_url": site.url, "allow_hosts": site.host} | settings)
        opened.append(Web(settings, stores, remembered, resolve=resolve, base_urls=base_urls))
        return Client(opened[-1])

    yield make
    for web in opened:
        await web.aclose()


@pytest.fixture
def client(connect):
    return connect()
