"""Turns bytes into UTF-8, in whichever encoding chardet finds them."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import islice

# What Windows, spreadsheets and PowerShell save in. A few names cannot tell the Latin code pages apart, so there is
# only one: a person's name must come out the same in every file.
ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1251", "cp1252", "cp1253", "cp1255",
    "cp1256", "cp932", "cp949", "gb18030", "big5hkscs",
)  # fmt: skip
MOST_SAMPLED_LINES = 1000
CONTEXT = 200


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """One replacement character for every stray byte would merge names, and a backslash would break JSON."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(f"%{byte:02X}" for byte in error.object[error.start : error.end]), error.end


codecs.register_error("outwood.spell_out", _spell_out)


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """One file's chunks. ASCII is the same in every code page, so the first chunk with anything else decides."""
    decoder = None
    for place, chunk in enumerate(chunks):
        # UTF-16 without a byte order mark can be all ASCII bytes, of which every other is zero.
        wide = place == 0 and b"\0" in chunk[:2]
        if decoder is None and (wide or not chunk.isascii()):
            import chardet

            found = chardet.detect(chunk if wide else _telling_lines(chunk), include_encodings=ENCODINGS)
            decoder = codecs.getincrementaldecoder(found["encoding"] or "utf-8")("outwood.spell_out")
        yield decoder.decode(chunk).encode() if decoder else chunk
    if decoder:
        yield decoder.decode(b"", final=True).encode()


def as_text(content: bytes) -> str:
    """The whole of a small file."""
    return b"".join(as_utf8([content])).decode()


def _telling_lines(chunk: bytes) -> bytes:
    """chardet reads only the start of what it is given, so it gets the lines that are not ASCII."""
    return b"".join(
        chunk[max(match.start() - CONTEXT, 0) : match.start()].rpartition(b"\n")[2] + match[0]
        for match in islice(re.finditer(rb"[\x80-\xff].*\n?", chunk), MOST_SAMPLED_LINES)
    )
