"""An HTML tree as light Markdown: headings, lists, tables, code and definitions.

A definition is a line `**term**` above an indented body, so that nesting survives.
"""

import re
from collections.abc import Iterator

from lxml.html import HtmlElement

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
BLOCKS = HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr"),
    *("li", "main", "ol", "p", "pre", "section", "summary", "table", "tbody", "td", "tfoot"),
    *("th", "thead", "tr", "ul"),
}
# These label a box. As headings they would claim the rest of the section too.
_ASIDES = frozenset({"note", "tip", "hint", "warning", "caution", "important"})
_SHORT_DEFINITION = 100
_LONGEST_CELL = 1500
_WIDEST_SPAN = 20
_DEEPEST_INDENT = 8
_DEEPEST_NESTING = 100


def to_markdown(root: HtmlElement) -> str:
    return "\n\n".join(_Writer(root).children(root, 0))


def flat_text(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


class _Writer:
    def __init__(self, root: HtmlElement) -> None:
        # Any element that holds a block is one too: <a><h2>…</h2></a>, custom elements.
        self._blocks: set[HtmlElement] = set()
        self._nesting = 0
        for element in root.iter(*BLOCKS):
            if element.tag != "pre":
                element.text = " " + (element.text or "")
            element.tail = " " + (element.tail or "")
            above: HtmlElement | None = element
            while above is not None and above not in self._blocks:
                self._blocks.add(above)
                above = above.getparent()

    def children(self, parent: HtmlElement, depth: int) -> list[str]:
        if self._nesting == _DEEPEST_NESTING:
            return _paragraphs(parent.text_content())
        self._nesting += 1
        blocks: list[str] = []
        run = [parent.text or ""]
        terms: list[str] = []
        for child in parent:
            if child in self._blocks:
                blocks += _paragraphs("".join(run))
                run = []
                if child.tag == "dt":
                    terms += filter(None, [flat_text(child)])
                elif child.tag == "dd":
                    blocks += _definition(terms, self.children(child, depth + 1), depth)
                    terms = []
                else:
                    blocks += terms + self._block(child, depth)
                    terms = []
            else:
                run.append(child.text_content())
            run.append(child.tail or "")
        self._nesting -= 1
        return blocks + terms + _paragraphs("".join(run))

    def _block(self, element: HtmlElement, depth: int) -> list[str]:
        if element.tag in HEADINGS and len(text := flat_text(element)) < 300:
            if text.lower() in _ASIDES:
                return [f"{text}:"]
            return [f"{'#' * int(element.tag[1])} {text}"] if text else []
        if element.tag == "pre":
            return _code(element.text_content())
        if element.tag == "table" and (table := _table(element)):
            return table
        blocks = self.children(element, depth)
        if element.tag == "li" and blocks and not blocks[0].startswith(("#", "`", "|", "*", "- ")):
            blocks[0] = f"- {blocks[0]}"
        return blocks


def _paragraphs(text: str) -> list[str]:
    """U+2028 stands for <br>: one breaks a line, and two break a paragraph."""
    if not text or text.isspace():
        return []
    lines = (" ".join(line.split()) for line in text.split("\u2028"))
    joined = "\n".join("\\" * line.startswith(("# ", "```", "~~~")) + line for line in lines)
    return [part.strip() for part in joined.split("\n\n") if part.strip()]


def _code(text: str) -> list[str]:
    text = text.replace("\u2028", "\n").strip("\r\n").rstrip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return [f"{fence}\n{text}\n{fence}"] if text else []


def _definition(terms: list[str], body: list[str], depth: int) -> list[str]:
    term = ", ".join(terms)
    if not term or not body:
        return body or terms
    if len(body) == 1 and len(body[0]) < _SHORT_DEFINITION and "\n" not in body[0]:
        return [f"{term}: {body[0]}"]
    indent = "  " * (depth < _DEEPEST_INDENT)
    return [f"**{term}**", *(indent + block.replace("\n", "\n" + indent) for block in body)]


def _table(table: HtmlElement) -> list[str]:
    """Nothing for a table that only lays out a page."""
    if next(table.iterdescendants("table", *HEADINGS), None) is not None:
        return []
    source = [row for row in table.iter("tr") if len(row)]
    rows = [cells for cells in _rows(source) if any(cells)]
    if not rows or max(map(len, rows)) < 2:
        return []
    if any(len(cell) > _LONGEST_CELL for cells in rows for cell in cells):
        return []
    captions = [text for caption in table.iter("caption") if (text := flat_text(caption))]
    kept = sum(len(text) for text in captions) + sum(len(cell) for row in rows for cell in row)
    if kept < 0.8 * len(flat_text(table)) - 2 * len(rows) * max(map(len, rows)):
        return []  # Broken markup left text outside the cells.
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    first = source[0]
    if table.find("thead") is not None or all(c.tag == "th" or not flat_text(c) for c in first):
        lines.insert(1, "|" + " --- |" * len(rows[0]))
    return [*captions, "\n".join(lines)]


def _rows(rows: list[HtmlElement]) -> Iterator[list[str]]:
    """A cell that spans rows is repeated in each, so that a row can be read alone."""
    carried: dict[int, tuple[str, int]] = {}
    for row in rows:
        cells: list[str] = []
        above, carried = carried, {}
        for cell in [*row.iterchildren("td", "th"), None]:
            while len(cells) in above:
                text, left = above[len(cells)]
                if left > 1:
                    carried[len(cells)] = (text, left - 1)
                cells.append(text)
            if cell is not None:
                text = flat_text(cell)
                if (span := _span(cell, "rowspan")) > 1 and len(cells) < _WIDEST_SPAN:
                    carried[len(cells)] = (text[:100], span - 1)
                cells += [text] + [""] * (min(_span(cell, "colspan"), _WIDEST_SPAN) - 1)
        yield cells


def _span(cell: HtmlElement, name: str) -> int:
    value = cell.get(name, "")
    return int(value) if re.fullmatch("[0-9]{1,3}", value) else 1
