"""Rows of cells as pipe tables, and delimited text as rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

from sleuth.reading.base import MAX_CHARACTERS, Reading, UnreadableError, check_length, literal

Row = Sequence[str]
Origin = tuple[int, int]

_DELIMITERS = "\t;,|"  # on a tie the first wins: decimal commas are common between semicolons
_EXCEL_SEPARATOR = re.compile(r'"?sep=([^\w\n"])"?[,;\t]*\n', re.IGNORECASE)
_SAMPLE_ROWS = 60
_MOST_ROWS_ABOVE_HEADER = 12
_FIGURE = re.compile(r"[\d\W]+")


class _Record(list[str]):
    """A row that knows its first and last line in the file."""

    def __init__(self, cells: Iterable[str], origin: Origin) -> None:
        super().__init__(cells)
        self.origin = origin


def pipe_table(rows: Sequence[Row]) -> str:
    """The first row is the header. Short rows are padded, and empty columns left out."""
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell})
    check_length(3 * len(used) * len(rows))
    lines = []
    for row in rows:
        cells = (row[column].replace("|", "\\|") if column < len(row) else "" for column in used)
        lines.append(f"| {' | '.join(cells)} |")
    lines.insert(1, "|" + " --- |" * len(used))
    return "\n".join(lines) if used else ""


def sheet_text(cells: Iterable[Row]) -> str:
    """A grid as people fill it in: titles and notes become lines above the table they belong to."""
    return _laid_out(_Record(row, (n, n)) for n, row in enumerate(cells, 1))[0]


def _laid_out(records: Iterable[_Record]) -> tuple[str, tuple[Origin, ...]]:
    """The text, and where each of its lines came from."""
    blocks: list[str] = []
    origins: list[Origin] = []
    for rows in _tables(records):
        start = _header_index(rows)
        for upper in range(max(start - 1, 0), min(start + 1, len(rows) - 2)):
            if header := _joined_header(*rows[upper : upper + 3]):
                origin = (rows[upper].origin[0], rows[upper + 1].origin[1])
                start, rows[upper : upper + 2] = upper, [_Record(header, origin)]
                break
        blocks += [literal(" ".join(filter(None, row))) for row in rows[:start]]
        blocks.append(pipe_table(rows[start:]))
        # A note is followed by a blank line, a header by a rule, and a table by a blank line.
        origins += [row.origin for row in rows[: start + 1] for _ in range(2)]
        origins += [row.origin for row in [*rows[start + 1 :], rows[-1]]]
    return "\n\n".join(blocks), tuple(origins)


def _tables(records: Iterable[_Record]) -> Iterator[list[_Record]]:
    """Rows without the empty ones. After a gap, words above a column of figures start a table."""
    table: list[_Record] = []
    captions: list[_Record] = []
    after_gap, size = False, 0
    for raw in records:
        size += len(raw) + sum(map(len, raw))
        check_length(size)
        row = _Record((" ".join(cell.split()) for cell in raw), raw.origin)
        if not any(row):
            after_gap = True
        elif after_gap and _filled(row) == 1:
            captions.append(row)
        else:
            if after_gap and len(table) > 1 and _starts_table(row, table):
                yield table
                table = []
            table += [*captions, row]
            captions, after_gap = [], False
    if table or captions:
        yield table + captions


def _starts_table(row: Row, table: Sequence[Row]) -> bool:
    if _has_figure(row) or _header_index(table) == len(table) - 1:
        return False
    if _filled(row) > max(map(_filled, table[-_SAMPLE_ROWS:])):
        return False  # it may be the header that those notes stand above
    return any(new and _FIGURE.fullmatch(old) for new, old in zip(row, table[-1], strict=False))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _has_figure(row: Row) -> bool:
    return any(_FIGURE.fullmatch(cell) for cell in row)


def _header_index(rows: Sequence[Row]) -> int:
    """The first row that is about as wide as the table."""
    widths = Counter(width for row in rows[:_SAMPLE_ROWS] if (width := _filled(row)) > 1)
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    for index, row in enumerate(rows[:_MOST_ROWS_ABOVE_HEADER]):
        # A cross table's header has an empty corner.
        if _filled(row) + (usual > 1 and not row[0] and len(row) == usual) >= usual:
            return index
        if _filled(row) > max(2, usual // 2) or (
            _filled(row) == 2 and _heads(row, rows[index + 1 :])
        ):
            return index
    return 0


def _heads(row: Row, below: Sequence[Row]) -> bool:
    """Whether a narrow row is a header all the same: it is words, and data follows at once."""
    return bool(below) and not _has_figure(row) and _has_figure(below[0]) and _filled(below[0]) > 2


def _joined_header(upper: Row, lower: Row, data: Row) -> Row | None:
    """One header from two rows, if each label of the upper one spans columns of the lower."""
    starts = [column for column, cell in enumerate(upper) if cell]
    width = max(column for column, cell in enumerate(lower) if cell) + 1
    spans = [end - start for start, end in pairwise([*starts, width])]
    if len(spans) < 2 or spans[-1] < 2 or max(spans[:-1]) < 2:
        return None
    if _has_figure(lower) or not _has_figure(data):
        return None
    labels = [""] * starts[0]
    for start, span in zip(starts, spans, strict=True):
        labels += [upper[start]] * span
    return [f"{label} {cell}".strip() for label, cell in zip(labels, lower, strict=False)]


def _delimiter(text: str) -> str | None:
    for delimiter in "\t;":
        # Titles and decimal commas can put a comma in every row but the header.
        header = next((row for row in _sample(text, delimiter) if len(row) > 1), None)
        if header and "," not in "".join(header) and _regularity(text, delimiter) >= 0.5:
            return delimiter
    best = max(_DELIMITERS, key=lambda delimiter: _regularity(text, delimiter))
    return best if _regularity(text, best) >= 0.3 else None


def read_delimited(text: str, first_line: int = 1) -> Reading:
    if stated := _EXCEL_SEPARATOR.match(text):
        text, delimiter, first_line = text[stated.end() :], stated[1], first_line + 1
    elif not (delimiter := _delimiter(text)):
        return Reading("", text, "text")
    try:
        return _as_reading(_records(text, delimiter, first_line, strict=True))
    except csv.Error:
        # A stray quote would swallow the rows after it, so each line stands alone.
        lines = enumerate(text.split("\n"), first_line)
        rows = (row for n, line in lines for row in _records(line + "\n", delimiter, n))
    try:
        return _as_reading(rows)
    except csv.Error as error:
        raise UnreadableError(f"it is not valid CSV ({error})") from None


def _as_reading(records: Iterable[_Record]) -> Reading:
    text, origins = _laid_out(records)
    return Reading("", text, "csv", origins=origins)


def looks_delimited(text: str) -> bool:
    """Whether text of no stated type is a table. Prose has commas too, but a space follows them."""
    if _EXCEL_SEPARATOR.match(text):
        return True
    for delimiter in "\t;,":
        rows = _sample(text, delimiter)
        if len(rows) < 3 or not all(rows[0]) or _regularity(text, delimiter) < 0.9:
            continue
        if text[:4096].count(delimiter + " ") * 2 < text[:4096].count(delimiter):
            return True
    return False


def _records(
    text: str, delimiter: str, first_line: int = 1, *, strict: bool = False
) -> Iterator[_Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    done = 0
    for row in rows:
        yield _Record(row, (first_line + done, first_line + rows.line_num - 1))
        done = rows.line_num


def _sample(text: str, delimiter: str) -> list[_Record]:
    return list(islice(filter(None, _records(text[:100_000], delimiter)), _SAMPLE_ROWS))


def _regularity(text: str, delimiter: str) -> float:
    """How well it splits the rows: mostly the share that it splits, then how evenly."""
    rows = _sample(text, delimiter)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return (3 * widths.total() + max(widths.values())) / (4 * len(rows)) if widths else 0
