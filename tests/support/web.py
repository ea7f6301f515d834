"""A small web on loopback: pages, a SearXNG-shaped search, and a record of what was asked."""

import hashlib
import html
import json
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


@dataclass
class Reply:
    body: bytes | str | Iterable[bytes] = b""
    """An iterable is streamed, with no Content-Length."""
    status: int = 200
    content_type: str = "text/html; charset=utf-8"
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, value, status=200, headers=None):
        return cls(json.dumps(value), status, "application/json", headers or {})

    @classmethod
    def redirect(cls, location, status=302):
        return cls(status=status, headers={"Location": location})


def html_page(title, body_html):
    title = html.escape(title)
    return (
        f'<!doctype html><html><head><meta charset="utf-8"><title>{title}</title></head>'
        f"<body><main>{body_html}</main></body></html>"
    )


def _words(text):
    return set(re.findall(r"\w+", text.lower()))


class FakeWeb:
    """Use as a context manager. `tls` is a server-side SSLContext."""

    def __init__(self, tls=None):
        self.searches: list[str] = []
        self.downloads: list[str] = []
        """Paths served with 200, apart from /robots.txt and /search."""
        self.not_modified: list[str] = []
        self.requests: list[Request] = []
        self.closing = threading.Event()
        """Set on exit. A handler that hangs should wait on this."""
        self._pages = {}
        self._routes = {}
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.web = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, path, title, body_html):
        """Add or replace a page that search can find. Returns its URL."""
        self._pages[path] = (title, body_html)
        return self.url + path

    def route(self, path, handler):
        """Serve a path, /search included, with a Reply or a function from Request to Reply.

        A route wins over a page, which stays in the search results. A function that returns None
        falls through to the usual behaviour. Returns the URL.
        """
        self._routes[path] = handler
        return self.url + path

    def hits(self, *urls):
        """Make every search return these URLs, in this order."""
        results = [{"url": url, "title": url, "content": ""} for url in urls]
        self.route("/search", Reply.json({"results": results, "unresponsive_engines": []}))

    def _answer(self, request):
        self.requests.append(request)
        if request.path == "/search":
            self.searches.append(request.query.get("q", ""))
        handler = self._routes.get(request.path)
        reply = (handler(request) if callable(handler) else handler) or self._usual(request)
        if reply.status == 304:
            self.not_modified.append(request.path)
        elif reply.status == 200 and request.path not in ("/robots.txt", "/search"):
            self.downloads.append(request.path)
        return reply

    def _usual(self, request):
        if request.path == "/search":
            return self._search(request.query)
        if request.path not in self._pages:
            return Reply("Not found", 404, "text/plain")
        body = html_page(*self._pages[request.path])
        headers = {"ETag": f'"{hashlib.sha256(body.encode()).hexdigest()[:16]}"'}
        if request.headers["If-None-Match"] == headers["ETag"]:
            return Reply(status=304, headers=headers)
        return Reply(body, headers=headers)

    def _search(self, query):
        if query.get("format") != "json" or not query.get("q"):
            return Reply.json({"error": "No query"}, 400)
        results = []
        for path, (title, body) in list(self._pages.items()):
            text = html.unescape(re.sub(r"<[^>]*>", " ", body))
            if score := len(_words(query["q"]) & _words(f"{title} {text}")):
                results.append(
                    {"url": self.url + path, "title": title, "content": text[:150], "score": score}
                )
        results.sort(key=lambda result: -result["score"])
        return Reply.json({"query": query["q"], "results": results, "unresponsive_engines": []})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):  # Clients hang up on purpose.
            super().handle()

    def do_GET(self):
        web = self.server.web
        if web.closing.is_set():
            self.close_connection = True
            return
        parts = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        query = dict(parse_qsl(parts.query))
        reply = web._answer(Request(self.command, self.path, parts.path, query, self.headers, sent))
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        headers = {"Content-Type": reply.content_type}
        if isinstance(body, bytes):
            headers["Content-Length"] = str(len(body))
            body = [body]
        else:
            headers["Connection"] = "close"
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in body:
            if web.closing.is_set():
                break
            self.wfile.write(chunk)

    do_POST = do_CONNECT = do_GET


def article(subject):
    """A page body that differs from that of any other subject."""
    return f"<p>This page explains {subject} in full. The limit of {subject} is 12 ms a call.</p>"


def in_turn(*replies):
    """A handler that gives these replies one after another, then falls through."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if waiting else None


def urls_of(result):
    """The pages that a tool's passages came from, in order."""
    return list(dict.fromkeys(passage.url for passage in result.passages))


def text_of(result):
    return "\n".join(passage.quoted for passage in result.passages)
