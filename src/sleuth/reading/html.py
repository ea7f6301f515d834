"""Web pages as light Markdown.

Only what is known to be page furniture is removed. Extractors that guess at the main text drop
tables and definitions, and a lost fact costs more than a stray line that ranking passes over.
"""

import re
from urllib.parse import urldefrag, urljoin

from lxml import etree
from lxml.html import HtmlElement, HTMLParser

from sleuth.reading.base import Reading, UnreadableError
from sleuth.reading.html_markdown import BLOCKS, flat_text, to_markdown

_NEVER_TEXT = (
    *("script", "style", "template", "svg", "canvas", "iframe", "object", "audio", "video"),
    *("select", "textarea", "dialog", "title", "annotation", "annotation-xml", "rp"),
)
_HIDDEN_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?<![\w-])(font-size|opacity)\s*:\s*0(?![.\d])"
    r"|(left|top|text-indent)\s*:\s*-\d{4}",
    re.IGNORECASE,
)
_HIDDEN_CLASSES = frozenset({"sr-only", "visually-hidden", "screen-reader-text"})
_FURNITURE_ROLES = frozenset(
    {"navigation", "banner", "contentinfo", "search", "menu", "menubar", "dialog", "alertdialog"}
)
_FURNITURE_NAME = re.compile(
    r"nav|menu|sidebar|footer|breadcrumb|(?<![a-z])toc|share|social|related|pagination|editsection"
)
_CONSENT_NAME = re.compile(r"(cookie|consent|gdpr)[-_]?(banner|bar|notice|popup|modal|consent)")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff\u200b\xad]")
_BLOCK_PAGE = re.compile(
    r"(?<!you to )(verify|verifying|confirm|prove) (that )?you('re| are) "
    r"(a |not a )?(human|robot|bot)"
    r"|are you a (human|robot)|checking (your browser|if the site connection)"
    r"|unusual traffic from your|(complete|solve) the (captcha|security check|challenge)"
    r"|you have been blocked|enable javascript and cookies to continue"
    r"|you don't have permission to access|request unsuccessful\. incapsula",
    re.IGNORECASE,
)
_BLOCK_TITLE = re.compile(
    r"(just a moment|attention required|access denied|robot check|security check|captcha)"
    r"\W*(cloudflare)?",
    re.IGNORECASE,
)
_NEEDS_SCRIPT = re.compile(
    r"(enable|turn on|requires?|needs?|without) javascript|javascript (is|must be) "
    r"(required|disabled|enabled|not available)|^\W*(loading|please wait)\W*$",
    re.IGNORECASE | re.MULTILINE,
)
_MOST_LINKS = 500


def read_html(markup: str, url: str = "") -> Reading:
    root = _parse(markup)
    title = " ".join((root.findtext("head/title") or "").split())
    scripted = root.find(".//script") is not None
    base = root.find("head/base")
    if base is not None:
        url = _absolute(url, base.get("href", "")) or url
    _rescue_from_head(root)
    etree.strip_elements(root, "head", *_NEVER_TEXT, with_tail=False)
    _drop_hidden(root)
    for fallback in list(root.iter("noscript")):
        if len(flat_text(fallback)) < 300:
            _drop(fallback)
    content = _main_content(root)
    _drop_furniture(content)
    _mark_inline(content)
    links = _links(content, url)
    text = _CONTROL.sub("", to_markdown(content))
    _refuse_non_pages(title, text, scripted)
    if not title and (heading := content.find(".//h1")) is not None:
        title = flat_text(heading)
    return Reading(_CONTROL.sub("", title)[:300], text, "html", links)


def _parse(markup: str) -> HtmlElement:
    # The parser stops at </html>, where browsers read on.
    markup = re.sub(r"</(?:body|html)\s*>", "", _CONTROL.sub("", markup), flags=re.IGNORECASE)
    # Numeric references to control characters would make text that lxml refuses to move.
    markup = re.sub(
        r"&#(?:0*(?:[1-8]|1[124-9]|2\d|3[01]|6553[45])(?!\d)"
        r"|x0*(?:[1-8bcef]|1[\da-f]|fff[ef])(?![\da-f]));?",
        "",
        markup,
        flags=re.IGNORECASE,
    )
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(markup.encode(), parser) if markup.strip() else None
    if not isinstance(root, HtmlElement):
        raise UnreadableError("the page is empty")
    if any("depth" in error.message for error in parser.error_log.filter_from_fatals()):
        raise UnreadableError("the page's tags are nested too deeply to read")
    return root


def _rescue_from_head(root: HtmlElement) -> None:
    """Without a <body> tag, the parser leaves elements that it does not know in the head."""
    strays = root.xpath("head/*[not(self::title or self::meta or self::link or self::base)]")
    if not strays:
        return
    if (body := root.find("body")) is None:
        root.append(body := root.makeelement("body"))
    body[:0] = strays


def _drop(element: HtmlElement) -> None:
    element.clear(keep_tail=True)


def _drop_hidden(root: HtmlElement) -> None:
    for element in root.xpath("body//*[@hidden or @style or @aria-hidden or contains(@class,'-')]"):
        if (
            element.get("hidden") not in (None, "until-found")
            or element.get("aria-hidden") == "true"
            or _HIDDEN_STYLE.search(element.get("style", ""))
            or not _HIDDEN_CLASSES.isdisjoint(element.get("class", "").split())
        ) and element.get("role") != "tabpanel":
            _drop(element)


def _main_content(root: HtmlElement) -> HtmlElement:
    marked: list[HtmlElement] = root.xpath("//main | //*[@role='main']")
    if len(marked) == 1 and len(flat_text(marked[0])) > 0.3 * len(flat_text(root)):
        return marked[0]
    return root


def _drop_furniture(content: HtmlElement) -> None:
    """Names such as 'sidebar' also label wrappers and real sections, so links must confirm them."""
    whole = len(flat_text(content))
    effort = 8 * whole  # Nested candidates are measured again and again; this bounds the work.
    for element in list(content.iterdescendants("nav", "button", *BLOCKS - {"body", "p", "td"})):
        name = f"{element.get('class', '')} {element.get('id', '')}".lower()
        declared = element.tag == "nav" or element.get("role") in _FURNITURE_ROLES
        suspected = element.tag in ("aside", "header", "footer") or _FURNITURE_NAME.search(name)
        asks_consent = _CONSENT_NAME.search(name)
        if effort < 0 or not (declared or suspected or asks_consent or element.tag == "button"):
            continue
        size = len(flat_text(element))
        effort -= size
        if declared:
            furniture = size < 0.5 * whole or _link_share(element) > 0.5
        elif element.tag == "button":
            furniture = size < 20
        elif asks_consent:
            furniture = size < min(1000, 0.5 * whole)
        else:
            furniture = size < 0.9 * whole and _link_share(element) > 0.4
        if furniture:
            _drop(element)


def _link_share(element: HtmlElement) -> float:
    linked = sum(len(flat_text(link)) for link in element.iter("a") if link.get("href"))
    return linked / max(1, len(flat_text(element)))


def _mark_inline(content: HtmlElement) -> None:
    for element in list(content.iter("br", "sup", "a")):
        if element.tag == "br":
            element.text = "\u2028"
        elif element.tag == "a":
            if element.get("href", "").startswith("#") and element.text in ("¶", "#", "§", "🔗"):
                _drop(element)
        elif re.fullmatch(r"[-−+]?\d+", element.text or ""):
            element.text = f"^{element.text}"  # 2<sup>31</sup> is not 231.


def _links(content: HtmlElement, url: str) -> tuple[tuple[str, str], ...]:
    targets: dict[str, str] = {}
    for link in content.iter("a"):
        href = link.get("href", "").partition("#")[0].strip()
        if href and href not in targets and (text := flat_text(link)):
            targets[href] = text[:200]
            if len(targets) == _MOST_LINKS:
                break
    links: dict[str, str] = {}
    for href, text in targets.items():
        if (target := _absolute(url, href)) and target != url:
            links.setdefault(target, text)
    return tuple(links.items())


def _absolute(base: str, href: str) -> str:
    try:
        target = urldefrag(urljoin(base, href)).url
    except ValueError:
        return ""
    return target if target.startswith(("http://", "https://")) else ""


def _refuse_non_pages(title: str, text: str, scripted: bool) -> None:
    if len(text) < 1000 and (
        _BLOCK_TITLE.fullmatch(title) or (len(text) < 700 and _BLOCK_PAGE.search(text))
    ):
        raise UnreadableError("the site sent a CAPTCHA or block page instead of the content")
    if scripted and len(text) < 300 and (not text or _NEEDS_SCRIPT.search(text)):
        raise UnreadableError("the page is an empty shell that needs JavaScript to show its text")
    if not text:
        raise UnreadableError("the page has no text")
