"""Findings and scores for other programs: JSON, JSON lines, CSV and Parquet."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec
import polars as pl

from outwood.common.storage.atomic import replacing
from outwood.common.storage.places import PathLike
from outwood.findings.record import Finding, Story, Summary
from outwood.findings.scope import Scope
from outwood.outputs.ocsf import detection_finding
from outwood.outputs.text import CONTROLS, FORMULA_START

SIGNED_NUMBER = r"^[+-][0-9.,]+(?:[eE][+-]?[0-9]+)?$"


def as_json(findings: Sequence[Finding], summary: Summary, stories: Sequence[Story], scope: Scope | None = None) -> str:
    whole = {"summary": summary, **({"scope": scope} if scope else {}), "stories": stories, "findings": findings}
    # The standard encoder writes ASCII alone, so no byte of it can reach a terminal as a control.
    return _encode(whole, indent=2)


def as_json_lines(findings: Sequence[Finding], form: str, known: Collection[str] = ()) -> str:
    """`known` holds the ids that were emitted before. OCSF sends those as updates."""
    return "".join(_encode(detection_finding(each, each.id in known) if form == "ocsf" else each) for each in findings)


def _encode(value: Any, indent: int | None = None) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=indent) + "\n"


def as_csv(findings: Sequence[Finding]) -> str:
    rows = [[_cell(value) for value in msgspec.structs.astuple(finding)] for finding in findings]
    return records_as_csv(pl.DataFrame(rows, dict.fromkeys(Finding.__struct_fields__, pl.String), orient="row"))


def _cell(value: Any) -> str | None:
    if isinstance(value, dict):
        value = [f"{key} {item}" for key, item in value.items()]
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return None if value is None else str(value)


def _inert(table: pl.DataFrame, users_own: bool) -> pl.DataFrame:
    """The numbers of a user's own table come as text. One with a sign is no formula, and must stay a number."""

    def inert(text: pl.Series) -> pl.Series:
        safe = text.str.replace_all(CONTROLS, "\ufffd").str.replace(FORMULA_START, "'$1")
        return text.zip_with(text.str.contains(SIGNED_NUMBER).fill_null(False), safe) if users_own else safe

    return table.with_columns(inert(column) for column in table if column.dtype == pl.String)


def records_as_csv(records: pl.DataFrame, users_own: bool = False) -> str:
    return _inert(records, users_own).write_csv()


def write_scores(scores: Iterator[pl.DataFrame], path: PathLike, users_own: bool = False) -> None:
    """A piece at a time, so that memory does not grow with the logs."""
    with replacing(path) as draft:
        if draft.suffix.lower() == ".parquet":
            pieces = []
            for place, piece in enumerate(scores):
                pieces.append(draft.with_suffix(f".{place}"))
                piece.write_ipc(pieces[-1])
            pl.scan_ipc(pieces, glob=False).sink_parquet(draft)
        else:
            with draft.open("wb") as file:
                for place, piece in enumerate(scores):
                    digits = None if users_own else 6
                    _inert(piece, users_own).write_csv(file, include_header=place == 0, float_precision=digits)
