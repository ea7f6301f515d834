import asyncio
import threading

import pytest

from sleuth.tools.base import ToolError
from sleuth.tools.web import visits
from tests.support.web import Reply, article, text_of, urls_of

pytestmark = pytest.mark.anyio


def add_pages(site, count, prefix="p"):
    return [site.add(f"/{prefix}{n}", f"Page {n}", article(f"{prefix}{n}")) for n in range(count)]


def hang(site):
    return lambda request: site.closing.wait(30) and None


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(visits, "SLOW_AFTER", 0.8)
    monkeypatch.setattr(visits, "GIVE_UP_AFTER", 1.0)


async def test_reads_the_best_four_and_links_the_rest(site, client):
    urls = add_pages(site, 6)
    result = await client.search("limit")
    assert urls_of(result) == urls[:4]
    assert [link.url for link in result.links] == urls[4:]
    assert (result.searches, result.downloads, result.reused_pages) == (1, 4, 0)
    assert len(site.downloads) == 4
    assert all(passage.fetched_at and not passage.from_memory for passage in result.passages)
    assert [request.path for request in site.requests].count("/robots.txt") == 1


async def test_hits_are_downloaded_at_the_same_time(site, client):
    urls = add_pages(site, 4)
    together = threading.Barrier(4)

    def meet(request):
        together.wait(10)

    for n in range(4):
        site.route(f"/p{n}", meet)
    assert urls_of(await client.search("limit")) == urls


async def test_no_results_is_a_result(site, client):
    add_pages(site, 2)
    result = await client.search("zebra")
    assert (result.note, result.passages, result.searches) == ("No results.", [], 1)


async def test_a_blank_query_is_not_sent(site, client):
    with pytest.raises(ToolError, match="empty"):
        await client.search(" \n")
    assert site.requests == []


async def test_a_failed_hit_is_replaced_by_the_next(site, client):
    urls = add_pages(site, 5)
    site.route("/p1", Reply(status=500))
    result = await client.search("limit")
    assert urls_of(result) == [urls[0], *urls[2:]]
    assert (result.downloads, result.links, result.warnings) == (4, [], [])


async def test_snippets_are_not_evidence(site, client):
    add_pages(site, 1)
    site.route("/p0", Reply(status=404))
    result = await client.search("limit")
    assert result.passages == []
    assert "HTTP 404" in result.warnings[0]


async def test_duplicates_are_one_source(site, client):
    url = site.add("/a", "A", article("alpha"))
    mirror = site.add("/mirror", "Mirror of A", article("alpha"))
    moved = site.route("/old", Reply.redirect("/a?utm_medium=y", 301))
    distinct = site.add("/b", "B", article("beta"))
    site.hits(url, f"{url}?utm_source=x", f"{url}#top", mirror, moved, distinct)
    result = await client.search()
    assert urls_of(result) == [url, distinct]
    assert text_of(result).count("explains alpha") == 1
    assert result.downloads == len(site.downloads)
    assert result.links == []


async def test_hits_that_are_not_web_pages_are_dropped(site, client):
    url = site.add("/a", "A", article("alpha"))
    site.hits("magnet:?xt=1", "javascript:void(0)", "http://", "http://[", None, 7, url)
    assert urls_of(await client.search()) == [url]


async def test_parallel_calls_download_a_page_once(site, client):
    urls = add_pages(site, 4)
    results = await asyncio.gather(
        client.search("limit", use_memory=False),
        client.search("explains", use_memory=False),
        client.fetch(urls[0], use_memory=False),
    )
    assert sorted(site.downloads) == ["/p0", "/p1", "/p2", "/p3"]
    assert sum(result.downloads for result in results) == 4
    assert [urls_of(result) for result in results] == [urls, urls, urls[:1]]
    assert not any(passage.from_memory for result in results for passage in result.passages)


async def test_cancelling_one_call_leaves_its_twin_running(site, client):
    url = site.add("/a", "A", article("alpha"))
    asked, release = threading.Event(), threading.Event()
    site.route("/a", lambda request: asked.set() or (release.wait(10) and None))
    first, second = (asyncio.create_task(client.fetch(url)) for _ in range(2))
    await asyncio.to_thread(asked.wait, 10)
    first.cancel()
    release.set()
    assert urls_of(await second) == [url]


async def test_a_cancelled_call_leaves_no_task_behind(site, client):
    asked = threading.Event()
    url = site.route("/a", lambda request: asked.set() or hang(site)(request))
    before = asyncio.all_tasks()
    call = asyncio.create_task(client.fetch(url))
    await asyncio.to_thread(asked.wait, 10)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert asyncio.all_tasks() == before


@pytest.mark.parametrize("spare", [0, 1])
async def test_a_slow_host_does_not_hold_the_step(site, other, connect, impatient, spare):
    slow = other.route("/slow", hang(other))
    urls = add_pages(site, 3 + spare)
    site.hits(slow, *urls)
    result = await connect(allow_hosts=f"{site.host},{other.host}", fetch_timeout=600).search()
    assert urls_of(result) == urls
    assert [link.url for link in result.links] == [slow]
    assert any("too slow" in warning for warning in result.warnings) == (not spare)


async def test_a_slow_host_is_waited_for_when_there_is_nothing_else(site, client, impatient):
    url = site.add("/a", "A", article("alpha"))
    site.route("/a", lambda request: site.closing.wait(1.2) or None)
    assert urls_of(await client.search("alpha")) == [url]


@pytest.mark.parametrize("fault", ["error", "forbidden", "hang"])
async def test_a_failing_host_is_not_tried_by_the_third_run(site, other, connect, impatient, fault):
    replies = {"error": Reply(status=500), "forbidden": Reply(status=403), "hang": hang(other)}
    site.hits(other.route("/x", replies[fault]), *add_pages(site, 4))
    tried = []
    for _ in range(3):
        other.requests.clear()
        await connect(allow_hosts=f"{site.host},{other.host}").search()
        tried.append(bool(other.requests))
    assert tried == [True, True, False]


async def test_a_missing_page_is_not_held_against_its_host(site, other, connect):
    site.hits(f"{other.url}/gone", *add_pages(site, 4))
    client = connect(allow_hosts=f"{site.host},{other.host}")
    for _ in range(3):
        await client.search()
    assert [request.path for request in other.requests].count("/gone") == 3


async def test_a_fresh_copy_keeps_its_rank_while_its_host_fails(site, other, connect):
    client = connect(allow_hosts=f"{site.host},{other.host}")
    kept = other.add("/kept", "Kept", article("kept"))
    await client.fetch(kept)
    for _ in range(2):
        with pytest.raises(ToolError):
            await client.fetch(other.route("/x", Reply(status=500)))
    site.hits(kept, *add_pages(site, 4))
    assert urls_of(await client.search())[0] == kept


async def test_hits_on_a_private_host_name_the_setting(site, connect):
    add_pages(site, 2)
    with pytest.raises(ToolError, match=f"add {site.host} to SLEUTH_ALLOW_HOSTS") as raised:
        await connect(allow_hosts="").search("limit")
    assert raised.value.searches == 1
    assert [request.path for request in site.requests] == ["/search"]


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ("", ["web_search", "web_fetch", "wikipedia_search", "arxiv_search"]),
        ("ddgs", ["web_search", "web_fetch"]),
        ("arxiv", ["web_fetch", "arxiv_search"]),
    ],
)
async def test_only_the_named_providers_give_tools(connect, search, names):
    assert list(connect(search=search, searxng_url=None).tools) == names
