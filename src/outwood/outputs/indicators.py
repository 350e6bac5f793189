"""An incident's indicators for other tools, as CSV or as a STIX 2.1 bundle. `--intel` reads both."""

import json
import uuid
from datetime import UTC, datetime
from typing import Any, BinaryIO

import polars as pl

from outwood.common.storage.atomic import replacing
from outwood.common.storage.overwriting import check_replaceable
from outwood.common.storage.places import PathLike, locate
from outwood.errors import InputError
from outwood.findings.scope import Reached, Scope
from outwood.outputs.records import records_as_csv

FORMATS = (".csv", ".json")
NOT_MASKED = "No tool can block a stand-in; write the indicators without --pseudonymize."
COLUMNS = ("indicator", "type", "first_seen", "why")
LABEL = "outwood"
ALGORITHMS = {32: "MD5", 40: "'SHA-1'", 64: "'SHA-256'"}


def check_indicators(path: PathLike) -> None:
    check_replaceable(path, "a file of Outwood's indicators", _is_ours)


def write_indicators(scope: Scope, path: PathLike) -> None:
    if (suffix := locate(path).suffix.lower()) not in FORMATS:
        raise InputError(f"Cannot write indicators to {path}; expected a file name that ends in .csv or .json.")
    check_indicators(path)
    with replacing(path) as draft:
        draft.write_text(indicators_as(suffix, scope), "utf-8")


def indicators_as(suffix: str, scope: Scope) -> str:
    found = [each for each in scope.contain if each.type not in ("host", "user")]
    return _as_csv(found) if suffix == ".csv" else _as_stix(found)


def _as_csv(found: list[Reached]) -> str:
    rows = [(each.name, each.type, each.since, each.why) for each in found]
    return records_as_csv(pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.String), orient="row"))


def _as_stix(found: list[Reached]) -> str:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    bundle: dict[str, Any] = {"type": "bundle", "id": f"bundle--{uuid.uuid4()}"}
    # STIX allows no empty list.
    if found:
        bundle["objects"] = [_indicator(each, now) for each in found]
    return json.dumps(bundle, indent=2) + "\n"


def _indicator(found: Reached, now: str) -> dict[str, Any]:
    if found.type == "hash":
        path = f"file:hashes.{ALGORITHMS[len(found.name)]}"
    else:
        path = "domain-name:value" if found.type == "domain" else f"ipv{6 if ':' in found.name else 4}-addr:value"
    quoted = found.name.replace("\\", "\\\\").replace("'", "\\'")
    return {
        "type": "indicator",
        "spec_version": "2.1",
        "id": f"indicator--{uuid.uuid4()}",
        "created": now,
        "modified": now,
        "name": found.name,
        "description": found.why,
        "labels": [LABEL],
        "indicator_types": ["malicious-activity"],
        "pattern": f"[{path} = '{quoted}']",
        "pattern_type": "stix",
        "valid_from": found.since or now,
    }


def _is_ours(file: BinaryIO) -> bool:
    if file.readline(len(",".join(COLUMNS)) + 2).rstrip() == ",".join(COLUMNS).encode():
        return True
    file.seek(0)
    bundle = json.load(file)
    return bool(bundle["type"] == "bundle" and all(each["labels"] == [LABEL] for each in bundle.get("objects", [])))
