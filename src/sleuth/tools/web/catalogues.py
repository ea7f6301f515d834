"""Searches of one site through its own API: Wikipedia and arXiv."""

import re
from dataclasses import dataclass
from urllib.parse import quote
from xml.etree.ElementTree import Element, ParseError

import httpx
from defusedxml import DefusedXmlException, ElementTree

from sleuth.tools.base import Link
from sleuth.tools.web.network import Network
from sleuth.tools.web.pacing import Pacer
from sleuth.tools.web.providers import MAX_HITS, REPLY_BYTES, OutageError, Provider, ThrottledError
from sleuth.tools.web.queries import keywords

_ATOM = "{http://www.w3.org/2005/Atom}"
_AUTHORS_NAMED = 8


class _Catalogue(Provider):
    """Both want every word of a query to match, so a question is cut down to its keywords."""

    max_characters = 240
    max_words = 10

    def terms(self, query: str) -> list[str]:
        # A colon would name a field or a namespace.
        plain = query.replace(":", " ")
        found = keywords(plain, self.max_characters, self.max_words) or re.findall(r"\w+", plain)
        return [term for term in found if term not in ("AND", "OR", "NOT", "ANDNOT")]

    def broader(self, query: str) -> str | None:
        terms = self.terms(query)
        if len(terms) < 4:
            return None
        return " ".join(keywords(" ".join(terms), self.max_characters, len(terms) // 2))


class Wikipedia(_Catalogue):
    name = "wikipedia"
    advice = "check the network, and set SLEUTH_CONTACT to your e-mail address for a higher limit"

    def __init__(self, network: Network, base_url: str = "https://en.wikipedia.org") -> None:
        self._network = network
        self._base_url = base_url
        self.pacer = Pacer(0.3, concurrency=1)

    async def search(self, query: str) -> list[Link]:
        parameters = {
            "action": "query",
            "list": "search",
            "srsearch": " ".join(self.terms(query)) or query,
            "srlimit": str(MAX_HITS),
            "format": "json",
        }
        url = httpx.URL(f"{self._base_url}/w/api.php", params=parameters)
        found = self.json_object(await self._network.send(url, limit=REPLY_BYTES)).get("query")
        titles = self.links(found.get("search") if isinstance(found, dict) else None, "title")
        return [Link(self._article(link.title), link.title) for link in titles]

    def _article(self, title: str) -> str:
        path = quote(title.replace(" ", "_"), safe="/:(),!*@$;", errors="replace")
        return f"{self._base_url}/wiki/{path}"


@dataclass(frozen=True)
class Paper(Link):
    text: str
    """Title, authors, date and abstract, as Markdown."""
    pdf_url: str


class Arxiv(_Catalogue):
    name = "arxiv"
    advice = "check the network, or try again in a minute"
    max_words = 8

    def __init__(self, network: Network, base_url: str = "https://export.arxiv.org") -> None:
        self._network = network
        self._base_url = base_url
        self.pacer = Pacer(3, concurrency=1)

    async def search(self, query: str) -> list[Link]:
        if not (terms := self.terms(query)):
            return []
        fields = (f"all:{term}" if term.isalnum() else f'all:"{term}"' for term in terms)
        parameters = {
            "search_query": " AND ".join(fields),
            "max_results": str(MAX_HITS),
            "sortBy": "relevance",
        }
        url = httpx.URL(f"{self._base_url}/api/query", params=parameters)
        response = await self._network.send(url, limit=REPLY_BYTES)
        if response.body.startswith(b"Rate exceeded"):
            raise ThrottledError(f"it is throttling searches; {self.advice}", None)
        self.check(response)
        try:
            feed = ElementTree.fromstring(response.body)
        except (ParseError, DefusedXmlException):
            raise self.malformed() from None
        if feed.tag != f"{_ATOM}feed":
            raise self.malformed()
        entries = feed.findall(f"{_ATOM}entry")
        if any("/api/errors" in _text(entry, "id") for entry in entries):
            raise OutageError("it rejected the query; use plain keywords")
        return [_paper(entry) for entry in entries if _text(entry, "summary")]


def _text(element: Element, name: str) -> str:
    return " ".join(element.findtext(_ATOM + name, "").split())


def _paper(entry: Element) -> Paper:
    url = _text(entry, "id").replace("http://arxiv.org/", "https://arxiv.org/")
    title = _text(entry, "title")
    names = [_text(author, "name") for author in entry.findall(f"{_ATOM}author")]
    authors = ", ".join(names[:_AUTHORS_NAMED]) + " et al." * (len(names) > _AUTHORS_NAMED)
    byline = f"Authors: {authors}. Submitted: {_text(entry, 'published')[:10]}."
    text = f"# {title}\n\n{byline}\n\n{_text(entry, 'summary')}"
    return Paper(url, title, text, url.replace("/abs/", "/pdf/"))
