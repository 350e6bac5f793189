"""Windows' own event log files. Records are numbered from one, in place of lines."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain

from outwood.formats.batches import Batch, Vocabulary, faulty
from outwood.formats.compression import DAMAGE
from outwood.formats.files import Block
from outwood.formats.json_shapes import Shape
from outwood.formats.jsonlines import read_block

MAGIC = b"ElfFile\0"
HEADER_SIZE, CHUNK_SIZE = 4096, 2**16
# A record grows several times over as JSON.
CHUNKS_A_BATCH = 64
DAMAGED = "the event log is cut off or damaged, so some events are lost"


def read_evtx(content: Iterable[bytes], vocabulary: Vocabulary) -> Iterator[Batch]:
    """Each chunk of the file stands alone, so a few are parsed at a time, and damage costs only its own."""
    header, rest, number = b"", b"", 1
    try:
        for piece in chain(content, [None]):
            rest += piece or b""
            if not header and len(rest) >= HEADER_SIZE:
                header, rest = rest[:HEADER_SIZE], rest[HEADER_SIZE:]
            while header and len(rest) >= CHUNK_SIZE:
                size = min(len(rest) // CHUNK_SIZE, CHUNKS_A_BATCH) * CHUNK_SIZE
                records, faults = _records(header + rest[:size])
                rest = rest[size:]
                if records:
                    yield read_block(Block("\n".join([*records, ""]).encode(), number), Shape(), vocabulary)
                number += len(records)
                if faults:
                    yield faulty([number] * faults, DAMAGED)
    except DAMAGE:
        header = b""
    if not header or re.search(rb"[^\0]", rest):
        yield faulty([number], DAMAGED)


def _records(file: bytes) -> tuple[list[str], int]:
    """The records as JSON, and how many faults the parser met."""
    from evtx import PyEvtxParser

    records = []
    with warnings.catch_warnings(record=True) as faults:
        warnings.simplefilter("always")
        try:
            parser = PyEvtxParser(io.BytesIO(file), separate_json_attributes=True, indent=False, skip_errors=True)
            for record in filter(None, parser.records_json()):
                records.append(record["data"])
        except (RuntimeError, OSError):
            return records, len(faults) + 1
    return records, len(faults)
