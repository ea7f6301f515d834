import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sleuth.reading.base import UnreadableError
from sleuth.reading.html import read_html

PROSE = "The relay buffers each message on disk until the receiver confirms it. " * 3


def page(body, title="Relay"):
    return f"<html><head><title>{title}</title></head><body>{body}</body></html>"


def text_of(body):
    return read_html(page(body)).text


def test_structure_becomes_markdown():
    reading = read_html(
        page(
            "<h2>Limits<a href='#limits'>¶</a></h2><p>At <b>most</b>\n 2<sup>31</sup>.</p>"
            "<ul><li>one<li>two</ul><pre>a = 1\n  b = 2</pre>"
            "<table><tr><th>Name<th>Size<tr><td>a|b<td>4</table>"
            f"<dl><dt>ttl<dd>Seconds.<dt>spool</dt><dt>queue<dd><p>{PROSE}</dl>"
        )
    )
    assert (reading.title, reading.kind) == ("Relay", "html")
    assert reading.text.split("\n\n") == [
        "## Limits",
        "At most 2^31.",
        "- one",
        "- two",
        "```\na = 1\n  b = 2\n```",
        "| Name | Size |\n| --- | --- |\n| a\\|b | 4 |",
        "ttl: Seconds.",
        "**spool, queue**",
        f"  {PROSE.strip()}",
    ]


def test_a_cell_that_spans_rows_is_in_each():
    text = text_of("<table><tr><td rowspan=2>EU<td>Paris<tr><td>Rome</table>")
    assert text == "| EU | Paris |\n| EU | Rome |"


def test_a_layout_table_is_read_as_blocks():
    assert text_of("<table><tr><td><h1>Top</h1><td><p>Body</table>") == "# Top\n\nBody"


@pytest.mark.parametrize(
    "noise",
    [
        "<nav><a href='/'>NOISE</a></nav>",
        "<div role='navigation'>NOISE</div>",
        "<div class='site-menu'><a href='/a'>NOISE</a></div>",
        "<div id='cookie-banner'>NOISE</div>",
        "<script>NOISE</script><style>NOISE</style><!-- NOISE --><template>NOISE</template>",
        "<p hidden>NOISE</p>",
        "<span aria-hidden='true'>NOISE</span>",
        "<div style='DISPLAY: none'><p>NOISE</p></div>",
        "<p style='font-size:0px'>NOISE</p>",
        "<p style='position:absolute;left:-9999px'>NOISE</p>",
    ],
)
def test_navigation_and_hidden_text_are_dropped(noise):
    assert text_of(f"{noise}after<p>{PROSE}</p>") == f"after\n\n{PROSE.strip()}"


@pytest.mark.parametrize(
    "content",
    [
        "<aside>FACT</aside>",
        "<section id='navigation-rules'><p>FACT</p></section>",
        "<div class='with-sidebar'><p>FACT</p></div>",
        "<form><p>FACT</p></form>",
        "<details><summary>More</summary>FACT</details>",
        "<div role='tabpanel' hidden>FACT</div>",
        "<p style='font-size:0.9em;opacity:0.8'>FACT</p>",
        "<my-card><p>FACT</p></my-card>",
        "<table><tr><td>a<td>b</tr><div>FACT is outside the cells</div></table>",
        "</body></html><p>FACT</p>",
        "<font>" * 400 + "FACT",
        "<div>" * 1500 + "FACT",
    ],
    ids=lambda content: content[:30],
)
def test_content_in_odd_places_is_kept(content):
    assert "FACT" in text_of(f"<p>{PROSE}</p>{content}")


def test_links_are_absolute_and_from_the_main_content():
    body = (
        f"<a href='/outside'>Out</a><main><p>{PROSE}<a href='b#x'>Next  page</a><a href='b'>Again"
        "</a><a href='javascript:go()'>Go</a><a href='#top'>Top</a><a href='//[bad'>Bad</a></main>"
    )
    links = read_html(page(body), "https://example.test/docs/a").links
    assert links == (("https://example.test/docs/b", "Next page"),)


@pytest.mark.parametrize(
    ("markup", "reason"),
    [
        (page("<div id='root'></div><script src='app.js'></script>"), "JavaScript"),
        (page("<noscript>Please enable JavaScript.</noscript><script></script>"), "JavaScript"),
        (page("<div>Loading...</div><script></script>"), "JavaScript"),
        (page("<h1>Shop</h1><div>Loading…</div><script></script>"), "JavaScript"),
        (page("<p>One moment.</p>", "Just a moment..."), "CAPTCHA"),
        (page("<h1>Please verify that you are a human</h1>"), "CAPTCHA"),
        (page(""), "no text"),
        ("  ", "empty"),
        pytest.param(page("<div>" * 5000 + "Text"), "nested", id="deep"),
    ],
)
def test_shells_and_block_pages_are_failures(markup, reason):
    with pytest.raises(UnreadableError, match=reason):
        read_html(markup)


def test_a_short_page_and_an_article_about_captchas_are_read():
    assert text_of("<p>Port: 8443.</p><script>track()</script>") == "Port: 8443."
    article = f"<p>Sites ask you to verify you are human.</p><p>{PROSE * 6}</p>"
    assert "verify you are human" in read_html(page(article, "CAPTCHA")).text
    short = "<p>A CAPTCHA asks you to prove you are human. The term dates from 2003.</p>"
    assert "2003" in read_html(page(short, "History of the CAPTCHA")).text


def test_an_encoding_declaration_does_not_decode_the_text_again():
    markup = "<?xml version='1.0' encoding='gbk'?><meta charset='gbk'><p>中文 café</p>"
    assert read_html(markup).text == "中文 café"


TAGS = ["p", "div", "table", "tr", "td", "th", "dl", "dt", "dd", "ul", "li", "pre", "h2", "b", "br"]
tags = st.builds("<{}{}>".format, st.sampled_from(["", "/"]), st.sampled_from(TAGS))


@given(st.lists(st.lists(tags, max_size=4).map("".join), min_size=1, max_size=12))
def test_no_word_is_lost_however_the_tags_nest(runs):
    text = text_of("".join(f"{run} word{n}x " for n, run in enumerate(runs)))
    assert all(f"word{n}x" in text for n in range(len(runs)))


@given(st.lists(st.one_of(tags, st.text(), st.integers(0, 160).map("&#{};".format))).map("".join))
def test_any_markup_is_read_or_refused_and_has_no_escape_codes(markup):
    with contextlib.suppress(UnreadableError):
        assert "\x1b" not in read_html(markup).text


@pytest.mark.parametrize("tag", ["main", "article", "section", "my-app"])
def test_a_page_without_a_body_tag_keeps_its_text(tag):
    markup = f"<!doctype html><title>Tea</title><{tag}><p>Steep it for 2 minutes.</p></{tag}>"
    assert read_html(markup).text.strip() == "Steep it for 2 minutes."
