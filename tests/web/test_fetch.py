import asyncio
import gzip
import io
import itertools
import threading
import tracemalloc
import zlib

import pypdfium2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sleuth.tools.base import ToolError
from sleuth.tools.web import fetcher, reader
from sleuth.tools.web.bodies import read_body
from sleuth.tools.web.errors import FetchError
from tests.support.web import Reply, article, html_page, in_turn, text_of, urls_of

pytestmark = pytest.mark.anyio

PAGE = html_page("A", article("alpha")).encode()
PDF = b"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj
4 0 obj<</Length 89>>stream
BT /F 12 Tf 50 700 Td (The pump moves 40 litres of water a minute at full speed.) Tj ET
endstream endobj
trailer<</Root 1 0 R>>"""


def pdf_without_text():
    document, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
    document.new_page(600, 800)
    document.save(saved)
    return saved.getvalue()


def robots(site, text):
    site.route("/robots.txt", Reply(text, content_type="text/plain"))


async def test_returns_passages_and_links_with_the_relevant_first(site, client):
    links = '<a href="#top">Top</a> <a href="/x">Shop</a> <a href="/y?utm_id=1">Timeouts</a>'
    url = site.add("/a", "A", f"{article('alpha')}<p>See also these pages: {links}</p>")
    result = await client.fetch(f" {url}#part ", question="Which timeouts apply?")
    assert urls_of(result) == [url]
    assert [link.url for link in result.links] == [f"{site.url}/y", f"{site.url}/x"]


async def test_the_type_comes_from_the_content(site, client):
    site.route("/download", Reply(PDF, content_type="application/octet-stream"))
    result = await client.fetch(f"{site.url}/download?id=1")
    assert "40 litres" in text_of(result)
    assert result.passages[0].locator == "page 1"
    assert "explains alpha" in text_of(await client.fetch(site.route("/x.pdf", Reply(PAGE))))


@pytest.mark.parametrize(
    ("charset", "text"),
    [
        ("gbk", "数据库连接池的默认大小是十六个连接。"),
        ("windows-1252", "Le café coûte 3 € – déjà vu."),
    ],
)
async def test_a_charset_in_a_meta_tag_is_used(site, client, charset, text):
    body = html_page("A", f"<p>{text * 5}</p>").replace("utf-8", charset).encode(charset)
    url = site.route("/a", Reply(body, content_type="text/html"))
    assert text in text_of(await client.fetch(url))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (html_page("App", '<div id="root"></div><script src="/app.js"></script>'), "script"),
        (
            html_page("Just a moment...", "<p>Verify you are human: solve the CAPTCHA.</p>"),
            "block|captcha",
        ),
        (pdf_without_text(), "scan"),
        (b"", "empty"),
    ],
    ids=["shell", "captcha", "scanned", "empty"],
)
async def test_a_page_with_nothing_to_read_fails_with_its_reason(site, client, body, reason):
    url = site.route("/a", Reply(body))
    for args in ({"url": url}, {"url": url, "fallback_query": "limit"}):
        with pytest.raises(ToolError, match=f"(?i){reason}") as failed:
            await client.call("web_fetch", args)
        assert failed.value.downloads == 1
    assert (await client.reread(url)).passages == []


async def test_a_reader_that_crashes_costs_only_its_page(site, client, monkeypatch):
    read_bytes = reader.read_bytes

    def fragile(data, **options):
        assert threading.current_thread() is not threading.main_thread()
        return read_bytes(data, **options) if b"alpha" in data else [][0]

    monkeypatch.setattr(reader, "read_bytes", fragile)
    good, _ = (site.add(f"/{name}", name, article(name)) for name in ("alpha", "beta"))
    result = await client.search("limit")
    assert urls_of(result) == [good]
    assert "IndexError" in result.warnings[0]


async def test_the_deadline_ends_a_drip(site, connect):
    def drip():
        while not site.closing.wait(0.02):
            yield b"x"

    with pytest.raises(ToolError, match="SLEUTH_FETCH_TIMEOUT"):
        await connect(fetch_timeout=0.3).fetch(site.route("/a", Reply(drip())))


async def test_the_deadline_covers_all_redirects(site, connect):
    site.route("/a", lambda request: site.closing.wait(0.1) or Reply.redirect("/a"))
    with pytest.raises(ToolError, match="SLEUTH_FETCH_TIMEOUT"):
        await connect(fetch_timeout=0.3).fetch(f"{site.url}/a")


@pytest.mark.parametrize("kind", ["endless", "gzip"])
async def test_the_size_cap_holds_in_bounded_memory(site, client, monkeypatch, kind):
    monkeypatch.setattr(fetcher, "MAX_BYTES", 1_000_000)
    await client.fetch(site.add("/warm", "A", article("alpha")))
    reply = Reply(itertools.repeat(b"x" * 65536))
    if kind == "gzip":
        reply = Reply(gzip.compress(bytes(50_000_000), 1), headers={"Content-Encoding": "gzip"})
    tracemalloc.start()
    try:
        with pytest.raises(ToolError, match="too large"):
            await client.fetch(site.route("/a", reply))
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()


ENCODINGS = [
    ("", bytes),
    ("UTF-8", bytes),
    ("gzip", gzip.compress),
    ("GZIP", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
]


def decoded(sent, encoding, limit):
    async def chunks():
        for start in range(0, len(sent), 7):
            yield sent[start : start + 7]

    return asyncio.run(read_body(chunks(), encoding, limit))


@given(st.binary(max_size=40), st.integers(0, 30), st.sampled_from(ENCODINGS))
def test_any_body_is_decoded_whole_or_cut_at_the_limit(piece, times, encoding):
    data = piece * times
    assert decoded(encoding[1](data), encoding[0], 300) == (data[:300], len(data) <= 300)


@pytest.mark.parametrize(
    ("sent", "encoding"),
    [(gzip.compress(PAGE)[:-20], "gzip"), (PAGE, "gzip"), (PAGE, "br"), (PAGE, "gzip, gzip")],
    ids=["cut", "plain", "brotli", "twice"],
)
def test_a_body_that_cannot_be_decoded_is_an_error(sent, encoding):
    with pytest.raises(FetchError, match="compressed"):
        decoded(sent, encoding, 10_000)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply.redirect("/a"), "redirect loop"),
        (Reply.redirect("http://[broken"), "valid URL"),
        (Reply.redirect("file:///notes.txt"), "only http and https"),
        (Reply('<meta http-equiv="refresh" content="0; url=/a">'), "redirect loop"),
        (Reply(status=302), "HTTP 302"),
        (Reply(status=304), "HTTP 304"),
        (Reply(status=404), "HTTP 404 Not Found"),
        (Reply([PAGE], headers={"Content-Length": "9999"}), "broke off"),
    ],
)
async def test_a_bad_reply_gives_a_named_error(site, client, reply, reason):
    with pytest.raises(ToolError, match=reason):
        await client.fetch(site.route("/a", reply))


@pytest.mark.parametrize(
    "url", ["file:///notes.txt", "two words", "http://", "http://[", "\x1b[2J"]
)
async def test_text_that_is_no_web_address_is_refused(client, url):
    with pytest.raises(ToolError, match="URL") as raised:
        await client.fetch(url)
    assert str(raised.value).isprintable()


async def test_a_password_in_a_url_is_neither_sent_nor_shown(site, client):
    with pytest.raises(ToolError, match="password") as raised:
        await client.fetch(f"http://ada:hunter2@{site.host}/a")
    assert "hunter2" not in str(raised.value)
    assert site.requests == []


async def test_a_refresh_stub_is_followed_but_not_one_for_browsers_without_scripts(site, client):
    target = site.add("/new", "A", article("alpha"))
    refresh = '<meta content="0;URL=../new" http-equiv="refresh">'
    result = await client.fetch(site.route("/docs/old", Reply(html_page("Moved", refresh))))
    assert (urls_of(result), result.downloads) == ([target], 2)
    own = site.add("/docs/own", "B", f"<noscript>{refresh}</noscript>{article('beta')}")
    assert urls_of(await client.fetch(own)) == [own]


async def test_paths_in_any_script_are_fetched(site, client):
    site.add("/caf%C3%A9%20noir", "A", article("alpha"))
    assert (await client.fetch(f"{site.url}/café noir")).passages


async def test_robots_rules_hold_for_redirect_targets_too(site, client):
    robots(site, "\ufeffUser-agent: sleuth\nDisallow: /private\n\nUser-agent: *\nDisallow: /")
    forbidden = site.add("/private/a", "A", article("alpha"))
    for url in (forbidden, site.route("/go", Reply.redirect(forbidden))):
        with pytest.raises(ToolError, match=r"robots\.txt .* forbids"):
            await client.fetch(url)
    await client.fetch(site.add("/open", "B", article("beta")))
    assert site.downloads == ["/open"]


async def test_a_robots_file_that_errs_forbids_until_it_is_back(site, client):
    site.route("/robots.txt", in_turn(Reply(status=500)))
    url = site.add("/a", "A", article("alpha"))
    with pytest.raises(ToolError, match=r"500 for its robots\.txt"):
        await client.fetch(url)
    assert (await client.fetch(url)).passages


@pytest.mark.parametrize("own", [True, False])
async def test_a_long_crawl_delay_is_kept(site, connect, monkeypatch, own):
    monkeypatch.setattr("sleuth.tools.web.guard.is_public", lambda address: True)
    robots(site, "User-agent: *\nCrawl-delay: 600")
    client = connect(allow_hosts=site.host * own)
    await client.fetch(site.add("/a", "A", article("alpha")))
    with pytest.raises(ToolError, match="pause"):
        await client.fetch(site.add("/b", "B", article("beta")))
    assert site.downloads == ["/a"]


@pytest.mark.parametrize(("own", "served"), [(True, 9), (False, fetcher.HOST_BURST)])
async def test_only_other_peoples_hosts_are_paced(site, connect, monkeypatch, own, served):
    monkeypatch.setattr("sleuth.tools.web.guard.is_public", lambda address: True)
    monkeypatch.setattr(fetcher, "HOST_INTERVAL", 600)
    client = connect(allow_hosts=site.host * own)
    urls = [site.add(f"/{n}", "A", article(n)) for n in range(9)]
    await asyncio.gather(*map(client.fetch, urls), return_exceptions=True)
    assert len(site.downloads) == served


@pytest.mark.parametrize(("path", "status"), [("/a", 429), ("/a", 503), ("/robots.txt", 429)])
async def test_a_short_retry_after_is_waited_for(site, client, path, status):
    url = site.add("/a", "A", article("alpha"))
    site.route(path, in_turn(Reply(status=status, headers={"Retry-After": "0"})))
    assert urls_of(await client.fetch(url)) == [url]


@pytest.mark.parametrize("path", ["/a", "/robots.txt"])
async def test_a_long_retry_after_keeps_sleuth_away(site, client, path):
    site.route(path, Reply(status=429, headers={"Retry-After": "600"}))
    with pytest.raises(ToolError, match="429"):
        await client.fetch(f"{site.url}/a")
    site.requests.clear()
    with pytest.raises(ToolError, match=r"pause|429"):
        await client.fetch(site.add("/b", "B", article("beta")))
    assert site.requests == []


async def test_requests_name_sleuth_and_carry_no_cookie(site, connect):
    site.route("/a", Reply(status=302, headers={"Location": "/b", "Set-Cookie": "id=ada"}))
    site.add("/b", "B", article("beta"))
    client = connect(contact="zoë@example.org\r\nX-Extra: 1")
    await client.fetch(f"{site.url}/a")
    await client.search("beta", user="bob", use_memory=False)
    for request in site.requests:
        assert request.headers["User-Agent"].startswith("Sleuth/")
        assert "@example.org" in request.headers["User-Agent"]
        assert request.headers["Cookie"] is request.headers["X-Extra"] is None
