"""PDF text, page by page."""

import re
import threading
import unicodedata
from contextlib import closing

import pypdfium2

from sleuth.reading.base import Reading, UnreadableError, check_length

MAX_PAGES = 5000

# PDFium is not thread-safe, even across documents. Every object is also closed under the lock,
# so that no finalizer calls it from another thread.
_PDFIUM = threading.Lock()
_LOCKED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
_LINE_END_HYPHEN = re.compile(r"[\x02\ufffe]\n?")
_LIGATURE = re.compile(r"[\ufb00-\ufb06]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\xad]")
_PLACEHOLDER_TITLE = re.compile(r"untitled|unknown|microsoft \w+ - .*|.*\.\w{3,4}", re.IGNORECASE)


def read_pdf(data: bytes) -> Reading:
    try:
        with _PDFIUM, pypdfium2.PdfDocument(data) as document:
            title, pages = _title(document), _pages(document)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise UnreadableError("the PDF is encrypted; save a copy without a password") from None
        raise UnreadableError("the PDF is damaged or incomplete") from None
    # A scan may still carry page numbers as text.
    if not any(character.isalpha() for page in pages for character in page):
        raise UnreadableError("the PDF has no text, so it is probably scanned; run OCR on it first")
    return Reading(title, "\f".join(pages), "pdf")


def _title(document: pypdfium2.PdfDocument) -> str:
    try:
        title: str = document.get_metadata_value("Title").strip()
    except UnicodeDecodeError:
        return ""
    return "" if _PLACEHOLDER_TITLE.fullmatch(title) else _CONTROL.sub("", title)


def _pages(document: pypdfium2.PdfDocument) -> list[str]:
    if len(document) > MAX_PAGES:
        raise UnreadableError(f"the PDF has over {MAX_PAGES:,} pages; split it")
    pages, length = [], 0
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as text:
            pages.append(_tidy(text.get_text_bounded()))
        length += len(pages[-1])
        check_length(length)
    return pages


def _tidy(text: str) -> str:
    text = _LINE_END_HYPHEN.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return _CONTROL.sub("", text).strip()
