"""Reading a response body in bounded memory, whatever it expands to."""

import zlib
from collections.abc import AsyncIterator

from sleuth.tools.web.errors import FetchError

ACCEPTED_ENCODINGS = "gzip, deflate"

_COMPRESSED = ("gzip", "x-gzip", "deflate")
_UNSUPPORTED = ("br", "zstd", "compress")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_GZIP_MAGIC = b"\x1f\x8b"


async def read_body(chunks: AsyncIterator[bytes], encoding: str, limit: int) -> tuple[bytes, bool]:
    """At most `limit` decoded bytes, and whether that is all of them."""
    # Servers put stray words such as 'utf-8' in Content-Encoding; browsers ignore them.
    layers = [name.strip() for name in encoding.lower().split(",")]
    layers = [name for name in layers if name in _COMPRESSED + _UNSUPPORTED]
    if len(layers) > 1 or any(name in _UNSUPPORTED for name in layers):
        raise FetchError(f"it is compressed as {'+'.join(layers[:3])}, which was not asked for")
    received = bytearray()
    async for chunk in chunks:
        received += chunk
        if len(received) > limit:
            break
    whole = len(received) <= limit
    body = _inflate(bytes(received), limit + 1, whole) if layers and received else received
    return bytes(body[:limit]), whole and len(body) <= limit


def _inflate(data: bytes, limit: int, whole: bool) -> bytearray:
    wrapped = data.startswith(_GZIP_MAGIC) or (
        data[0] & 0x0F == zlib.DEFLATED and int.from_bytes(data[:2]) % 31 == 0
    )
    body = bytearray()
    for _ in range(100):  # A gzip body may have several members.
        stream = zlib.decompressobj(_GZIP_OR_ZLIB if wrapped else -zlib.MAX_WBITS)
        try:
            body += stream.decompress(data, limit - len(body))
        except zlib.error:
            break
        if len(body) >= limit or not whole:
            return body
        if not stream.eof:
            break
        data = stream.unused_data
        if not data.startswith(_GZIP_MAGIC):
            return body
    raise FetchError("its compressed body is damaged or cut short")
