"""DOCX, in document order.

Read from the XML: python-docx leaves out tracked insertions, content controls, text boxes and
footnotes.
"""

import re
import zipfile
from collections.abc import Iterator

from lxml import etree
from lxml.etree import _Element as Element

from sleuth.reading.base import Reading, UnreadableError, literal
from sleuth.reading.tables import pipe_table

# Deleted and moved-away text, and the second copy of a drawing that older programs show.
_UNSEEN = ("{*}del", "{*}moveFrom", "{*}Fallback")
_MARKS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_HEADING_STYLE = re.compile(r"heading ([1-9])|title", re.IGNORECASE)
_MOST_COLUMNS = 63


def read_word(archive: zipfile.ZipFile, body: str) -> Reading:
    document = _part(archive, body)
    styles = _style_prefixes(_part(archive, "word/styles.xml"))
    blocks = list(_blocks(document, styles))
    notes = [
        f"{_note_mark(note)} {text}"
        for kind in ("footnote", "endnote")
        for note in _part(archive, f"word/{kind}s.xml").iterfind("{*}" + kind)
        if (text := _cell_text(note))
    ]
    headings = (block.lstrip("# ") for block in blocks if block.startswith("#"))
    title = _part(archive, "docProps/core.xml").findtext("{*}title") or next(headings, "")
    return Reading(title, "\n\n".join(blocks + (["# Notes", *notes] if notes else [])), "docx")


def _part(archive: zipfile.ZipFile, name: str) -> Element:
    if name not in archive.namelist():
        return etree.Element("missing")
    try:
        root = etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        raise UnreadableError("the Word document is damaged") from None
    etree.strip_elements(root, *_UNSEEN)
    return root


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _attribute(element: Element | None, name: str = "val") -> str:
    items = () if element is None else element.items()
    return next((str(value) for key, value in items if str(key).endswith("}" + name)), "")


def _number(element: Element, path: str) -> int | None:
    value = _attribute(element.find(path))
    return int(value) if value.isdecimal() else None


def _own_prefix(element: Element) -> str:
    """The Markdown that a paragraph's or style's own properties call for."""
    level = _number(element, "{*}pPr/{*}outlineLvl")
    if level is not None and level < 9:
        return "#" * min(level + 1, 6) + " "
    return "- " if _number(element, "{*}pPr/{*}numPr/{*}numId") else ""


def _style_prefixes(styles: Element) -> dict[str, str]:
    """By style id. Ids are translated with Word's language; built-in names are not."""
    prefixes: dict[str, str] = {}
    for style in styles.iterfind("{*}style"):
        if heading := _HEADING_STYLE.fullmatch(_attribute(style.find("{*}name"))):
            prefix = "#" * min(int(heading[1] or 1), 6) + " "
        else:
            prefix = _own_prefix(style) or prefixes.get(_attribute(style.find("{*}basedOn")), "")
        prefixes[_attribute(style, "styleId")] = prefix
    return prefixes


def _outermost(parent: Element, *names: str) -> Iterator[Element]:
    for child in parent:
        if _name(child) in names:
            yield child
        else:
            yield from _outermost(child, *names)


def _blocks(parent: Element, styles: dict[str, str]) -> Iterator[str]:
    for element in _outermost(parent, "p", "tbl"):
        if _name(element) == "tbl":
            if table := pipe_table(_rows(element)):
                yield table
            continue
        if text := _paragraph_text(element):
            style = styles.get(_attribute(element.find("{*}pPr/{*}pStyle")), "")
            prefix = style if style.startswith("#") else _own_prefix(element) or style
            yield prefix + (" ".join(text.split()) if prefix else literal(text))
        yield from _blocks(element, styles)  # its text boxes


def _paragraph_text(paragraph: Element) -> str:
    pieces = []
    for run in _outermost(paragraph, "r"):
        for item in run:
            if _name(item) == "t":
                pieces.append(item.text or "")
            elif _name(item) in ("footnoteReference", "endnoteReference"):
                pieces.append(" " + _note_mark(item))
            else:
                pieces.append(_MARKS.get(_name(item), ""))
    return "".join(pieces).strip()


def _note_mark(element: Element) -> str:
    return f"({_name(element).removesuffix('Reference')} {_attribute(element, 'id')})"


def _cell_text(cell: Element) -> str:
    return " ".join(" ".join(map(_paragraph_text, cell.iter("{*}p"))).split())


def _rows(table: Element) -> list[list[str]]:
    """A cell that is merged downwards is repeated, so that each row can be read alone."""
    rows: list[list[str]] = []
    for element in _outermost(table, "tr"):
        row = [""] * min(_number(element, "{*}trPr/{*}gridBefore") or 0, _MOST_COLUMNS)
        for cell in _outermost(element, "tc"):
            text, merge = _cell_text(cell), cell.find("{*}tcPr/{*}vMerge")
            continues = merge is not None and _attribute(merge) != "restart"
            if continues and rows and len(row) < len(rows[-1]):
                text = text or rows[-1][len(row)][:200]
            span = min(_number(cell, "{*}tcPr/{*}gridSpan") or 1, _MOST_COLUMNS)
            row += [text] + [""] * (span - 1)
        if any(row):
            rows.append(row)
    return rows
