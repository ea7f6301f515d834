"""XLSX: each sheet as a table of the values that were last calculated."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from typing import Any

import openpyxl

from sleuth.reading.base import Reading, UnreadableError, check_length
from sleuth.reading.tables import sheet_text

MAX_CELLS = 5_000_000

_LITERAL = re.compile(r'"[^"]*"|\\.')
_CURRENCY = re.compile(r"(?<!\[)\$|[€£¥₹₩₽₫]")
# openpyxl has no error class of its own for a malformed part.
_DAMAGE = (LookupError, OverflowError, TypeError, ValueError, AttributeError, SyntaxError, OSError)


def read_workbook(archive: io.BytesIO) -> Reading:
    # They are about features that saving would drop, and nothing is saved.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")
    sheets: list[str] = []
    cells = 0

    def rows(sheet: Any) -> Iterator[list[str]]:
        nonlocal cells
        sheet.reset_dimensions()  # many programs write wrong ones
        for row in sheet.iter_rows():
            cells += len(row) or 1  # one far-off cell stands for all the empty ones before it
            if cells > MAX_CELLS:
                raise UnreadableError(f"the workbook spans over {MAX_CELLS:,} cells; split it")
            yield [_cell_text(cell) for cell in row]

    try:
        book = openpyxl.load_workbook(archive, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            for sheet in book.worksheets:
                if text := sheet_text(rows(sheet)):
                    sheets.append(f"# Sheet: {' '.join(sheet.title.split())}\n\n{text}")
                    check_length(sum(map(len, sheets)))
    except _DAMAGE:
        raise UnreadableError("the workbook is damaged; open it and save it again") from None
    return Reading("", "\n\n".join(sheets), "xlsx")


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int | float):
        return _number_text(value, cell.number_format or "")
    return str(value)


def _number_text(value: float, pattern: str) -> str:
    """Unrounded, with those parts of the format that change the meaning."""
    if "%" in _LITERAL.sub("", pattern):
        return f"{value * 100:.15g}%"
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    if re.fullmatch("0{2,20}", pattern):  # a postcode or an account number
        return text.zfill(len(pattern))
    currency = _CURRENCY.search(pattern)
    return currency[0] + text if currency else text
