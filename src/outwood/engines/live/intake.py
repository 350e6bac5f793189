"""What some new text holds. It can be read on one machine and used on another."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from outwood.engines.copies import keys_of
from outwood.engines.live.cursors import Piece
from outwood.engines.live.layouts import as_text
from outwood.errors import InputError
from outwood.formats.batches import Batch, Vocabulary
from outwood.formats.files import Block, as_lines, count_lines
from outwood.formats.reading import UnknownFormatError, read_batches, text_batches
from outwood.sources.layouts import explained
from outwood.sources.reader import Account, Part, Reader
from outwood.sources.unread import claims_to_be


@dataclass
class Intake:
    name: str
    parts: list[tuple[Part, pl.DataFrame]] = field(default_factory=list)
    """Events, each with the keys that tell their copies."""
    labels: list[pl.DataFrame] = field(default_factory=list)
    account: Account = field(default_factory=Account)
    fault: InputError | None = None
    """Why the reading ended early."""
    stranger: bool = False
    """The file merely lies in the folder, and is no log."""
    trouble: str = ""
    """What else a user should be told of the file."""


def take_piece(piece: Piece, blank: Reader) -> Intake:
    file, source = piece.file, piece.source
    intake = Intake(file.name, trouble=piece.trouble)
    if source is None:
        return intake
    reader = replace(blank, account=intake.account)
    reader.recogniser = blank.recogniser
    try:
        for part in reader.read_batches(source, _batches(piece, reader.vocabulary(source)), file):
            if part.events is None:
                intake.labels.append(part.rows)
            elif len(part.rows):
                intake.parts.append((part._replace(rows=as_text(part.rows)), keys_of(part, piece.origin)))
    except UnknownFormatError as error:
        intake.fault, intake.stranger = explained(error, file.name, reader.settings.columns), not file.named
    except InputError as error:
        intake.fault = error
    if intake.fault and (not intake.stranger or any(claims_to_be(file, each.logs) for each in reader.sources)):
        intake.account.skipped += count_lines(piece.text)
    return intake


def _batches(piece: Piece, vocabulary: Vocabulary) -> Iterator[Batch]:
    if piece.whole:
        return read_batches(piece.file, vocabulary, lambda size: None)
    block = Block(as_lines(piece.header + piece.text), piece.line - count_lines(piece.header))
    return text_batches(iter([block]), piece.file.name, vocabulary)
