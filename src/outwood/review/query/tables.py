"""The Parquet files behind each table: those of converted logs as they lie, or else a private, temporary conversion."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outwood.logs.reading.converted_folder import FINDINGS, Folder, ready_folders
from outwood.review.fingerprint import with_findings
from outwood.settings import Config

if TYPE_CHECKING:
    import polars as pl

    from outwood.engines.job import Logs, Progress


@dataclass
class Tables:
    files: dict[str, list[Path]]
    rows: dict[str, int | None]
    """Findings have no count until there has been a hunt."""
    warnings: list[str]
    damaged: list[str]
    """The logs that could not be read in full."""
    scratch: Path


@contextmanager
def tables_of(
    logs: "Logs", options: Mapping[str, Any], hunting: bool, progress: "Progress" = lambda *told: None
) -> Iterator[Tables]:
    """The `options` are a hunt's. Unless it is `hunting`, `findings` may be empty, with only its fields."""
    with tempfile.TemporaryDirectory(prefix="outwood-") as temporary:
        scratch, ready = Path(temporary), ready_folders(logs) if isinstance(logs, list) else []
        folders = ready or [_converted(logs, options, scratch / "events", progress)]
        tables = Tables({}, {}, [], [], scratch)
        for folder in folders:
            for name in folder.tables:
                tables.files.setdefault(name, []).extend(folder.parts(name))
                tables.rows[name] = (tables.rows.get(name) or 0) + folder.manifest.rows[name]
            tables.warnings += folder.manifest.warnings
            tables.damaged += folder.manifest.damaged
        if (
            saved := with_findings(folders, options)
            if hunting
            else next((f for f in folders if f.parts(FINDINGS)), None)
        ):
            tables.files[FINDINGS], tables.rows[FINDINGS] = saved.parts(FINDINGS), None
        else:
            _add_findings(tables, [each.path for each in folders] * hunting, options, progress)
        if options.get("pseudonymize"):
            from outwood.review.query.masking import mask_tables

            mask_tables(tables, folders, options["pseudonymize"], hunting)
        yield tables


def _converted(logs: "Logs", options: Mapping[str, Any], path: Path, progress: "Progress") -> Folder:
    from outwood.engines.converting import write_events
    from outwood.engines.job import load_job

    usual: dict[str, Any] = dict.fromkeys(["config", "baseline", "detector", "leavers", "intel"]) | {
        "pseudonymize": False
    }
    job = load_job(logs, progress=progress, min_severity="low", new=False, **usual | dict(options))
    path.mkdir()
    with job.mask.withholding([file.name for file in job.files if file.path]):
        # With no logs at all, the tables are wanted for their fields.
        return write_events(job, path, may_be_empty=isinstance(logs, list) and not logs)


def _add_findings(tables: Tables, paths: list[Path], options: Mapping[str, Any], progress: "Progress") -> None:
    from outwood.outputs.frames import findings_frame

    findings = []
    if paths:
        from outwood.engines.hunting import hunt

        findings = hunt(paths, top=0, keep_records=False, progress=progress, **options).findings
    findings_frame(findings).write_parquet(path := tables.scratch / "findings.parquet")
    tables.files[FINDINGS], tables.rows[FINDINGS] = [path], None


def events(logs: "Logs", *, config: Config = None, pseudonymize: bool | str = False) -> dict[str, "pl.DataFrame"]:
    """A frame for each kind of event, under the names and with the fields that `outwood query` has.

    Takes what `hunt` does. Raises `InputError` on bad input, and warns of whatever could not be read.
    """
    import polars as pl
    import polars.selectors as cs

    is_frame = isinstance(logs, pl.LazyFrame) or hasattr(logs, "columns")
    given = logs if is_frame else [logs] if isinstance(logs, str | os.PathLike) else list(logs)
    with tables_of(given, {"config": config, "pseudonymize": pseudonymize}, hunting=False) as tables:
        for warning in tables.warnings:
            warnings.warn(warning, stacklevel=2)
        return {
            name: pl.concat((pl.scan_parquet(each, glob=False) for each in files), how="diagonal_relaxed")
            .drop(cs.starts_with("_"))
            .collect()
            for name, files in tables.files.items()
            if name != FINDINGS
        }
