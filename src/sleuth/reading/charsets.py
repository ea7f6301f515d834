"""Bytes to a string with Unix line ends, whatever the charset and whatever is claimed about it."""

import codecs
import re

from sleuth.reading.base import UnreadableError

_SAMPLE = 65_536
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_HEADER_LABEL = re.compile(r"charset\s*=\s*[\"']?([\w:.-]+)", re.IGNORECASE | re.ASCII)
_OWN_LABEL = re.compile(
    r"(?:<meta\s[^>]{0,200}?charset|<\?xml\s[^>]{0,200}?encoding|^#.{0,40}?coding)"
    r"\s*[=:]\s*[\"']?([\w:.-]+)",
    re.IGNORECASE | re.ASCII | re.MULTILINE,
)
# As in browsers, a label stands for the superset that its writers really use.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "big5": "cp950",
    "tis-620": "cp874",
}
_ALIASES = {"windows-31j": "cp932", "x-sjis": "cp932", "x-gbk": "gbk", "windows-874": "cp874"}
_LEGACY = re.compile(r"cp\d|iso8859|iso2022|koi8|mac-|euc_|gb|big5|shift_jis")

_WESTERN = (
    "àâæçèéêëîïôùûüÿœ",
    "äöüßé",
    "áéíñóúü",
    "àáâãçéêíóôõúü",
    "àèéìòù",
    "åäæöøé",
    "áæðéíóöúýþ",
)
_ALPHABETS = {
    "cp1252": (*_WESTERN, "äöõüšž"),
    "cp1250": ("ąćęłńóśźż", "áäčďéěíĺľňóôřšťúůýž", "áéíóöőúüű", "ăâîşţ", "čćđšž"),
    "cp1254": ("âçğıİîöşûü",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž"),
    "mac_roman": _WESTERN,
    "cp850": _WESTERN,
}
_PUNCTUATION = "\xa0\xad€£¥¢©®™°±µ²³¼½¾×÷§·•…–—‘’‚“”„«»¡¿ªº´"
_OTHER_SCRIPTS = "gb18030 cp932 cp949 cp950 euc_jp cp1251 koi8_r cp866 cp1253 cp1255 cp1256 cp874"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def decode(data: bytes, content_type: str = "") -> str:
    """The text, line for line, without control codes. Raises UnreadableError for binary data."""
    charset = _wide_charset(data)
    if not charset:
        _refuse_binary(data.rstrip(b"\x00\x1a")[:_SAMPLE].decode("latin-1"))
        charset = _narrow_charset(data, content_type)
    text = (_utf8(data) if charset == "utf-8" else data.decode(charset, "replace")).rstrip("\0\x1a")
    _refuse_binary(text[:_SAMPLE])
    text = re.sub(r"\r\r?\n|\r", "\n", text).replace("\ufeff", "")
    return _CONTROL.sub("", _COLOUR.sub("", text)).replace("\x1b", "")


def _utf8(data: bytes) -> str:
    """A stray byte was most likely pasted in from Windows."""
    return re.sub(
        r"[\udc80-\udcff]+",
        lambda stray: stray[0].encode(errors="surrogateescape").decode("cp1252", "replace"),
        data.decode(errors="surrogateescape"),
    )


def _refuse_binary(sample: str) -> None:
    private_use = len(set(re.findall(r"[\ue000-\uf8ff]", sample)))  # icon fonts use a few
    if (
        len(_CONTROL.findall(sample)) > 1 + len(sample) // 50
        or private_use > 20 + len(sample) // 25
    ):
        raise UnreadableError("it is binary data of a kind that Sleuth does not read")


def _wide_charset(data: bytes) -> str | None:
    for bom, charset in _BOMS:
        if data.startswith(bom):
            return charset
    sample = data.rstrip(b"\x00")[:_SAMPLE] + b"\x00"
    if b"\x00" not in sample[:-1]:
        return None
    # In UTF-16, the zero byte of each space, digit and line end falls on the same side.
    even, odd = sample[0:-1:2].count(0), sample[1::2].count(0)
    if max(even, odd) < max(2, len(sample) // 100, 4 * min(even, odd)):
        return None
    charset = "utf-16-le" if odd > even else "utf-16-be"
    text = "".join(data[:_SAMPLE].decode(charset, errors="ignore").split())
    return charset if sum(map(str.isprintable, text)) >= 0.98 * len(text) else None


def _narrow_charset(data: bytes, content_type: str) -> str:
    labels = _HEADER_LABEL.findall(content_type)
    labels += _OWN_LABEL.findall(data[:8192].decode("latin-1"))
    declared = [charset for label in labels if (charset := _legacy_charset(label))]
    if data.isascii():
        return next((charset for charset in declared if charset.startswith("iso2022")), "utf-8")
    # Other charsets almost never form UTF-8 sequences, so those outweigh a label.
    if _errors(data, "utf-8") < 0.25:
        return "utf-8"
    # Servers add Latin-1 by default, and it decodes anything: try the other labels first.
    for charset in sorted(declared, key=lambda charset: charset == "cp1252"):
        if _errors(data, charset) < 0.05:
            return charset
    return _guess(data)


def _legacy_charset(label: str) -> str | None:
    try:
        name = codecs.lookup(_ALIASES.get(label.lower(), label)).name
    except LookupError:
        return None
    name = _SUPERSETS.get(name, name)
    return name if _LEGACY.match(name) else None


def _errors(data: bytes, charset: str) -> float:
    """The share of the characters outside ASCII that do not decode."""
    text = data.decode(charset, errors="replace")
    broken = len(text) - len(data.decode(charset, errors="ignore"))
    return broken / max(1, len(text) - len(text.encode("ascii", errors="ignore")))


def _guess(data: bytes) -> str:
    first = re.search(rb"[\x80-\xff]", data)
    start = max(0, first.start() - 200) if first else 0
    lines = data[start : start + 16 * _SAMPLE].splitlines()
    sample = b"\n".join(line for line in lines if not line.isascii())
    runs = [len(set(run)) for run in re.findall(rb"[\x80-\xff]+", sample)]
    if sum(run for run in runs if run > 3) < 0.3 * sum(runs):
        partly_utf8 = len(re.findall(rb"\xc3[\x80-\xbf]|\xe2\x80", sample)) > 0.1 * len(runs)
        return "utf-8" if partly_utf8 else _latin_charset(sample[:_SAMPLE])

    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=_OTHER_SCRIPTS.split(), preemptive_behaviour=False)
    return best.encoding if (best := match.best()) else "cp1252"


def _latin_charset(sample: bytes) -> str:
    """The code page under which the accents belong to one language.

    Statistical detectors often get a mostly English file with a few accents wrong.
    """
    western = _accents(sample, "cp1252")
    # Names from several Western languages can fit another alphabet by chance. But ð, ý and þ are
    # rare outside Icelandic, and õ comes before an e.
    if _fits(western, "".join(_WESTERN)) and not re.search(rb"[\xf0\xfd\xfe]|\xf5(?!e)", sample):
        return "cp1252"
    for charset, alphabets in _ALPHABETS.items():
        accents = _accents(sample, charset)
        if any(_fits(accents, alphabet) for alphabet in alphabets):
            return charset
    return "cp1252"


def _accents(sample: bytes, charset: str) -> str:
    """The characters outside ASCII, less punctuation that stands where punctuation can."""
    text = sample.decode(charset, errors="replace")
    text = re.sub(rf"(?<![a-z])[{_PUNCTUATION}]|[{_PUNCTUATION}](?![a-z])|[’´–—\xa0\xad]", "", text)
    return re.sub(r"[\x00-\x7f]+", "", text)


def _fits(accents: str, alphabet: str) -> bool:
    letters = set(alphabet + alphabet.upper())
    return sum(accent in letters for accent in accents) >= 0.97 * len(accents)
