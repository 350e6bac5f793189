"""Converts logs, and saves a hunt of them beside the events, so that later questions need none."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from outwood.common.storage.atomic import LOCKING_SECONDS
from outwood.common.storage.locking import locked, taking_turns
from outwood.common.storage.places import URL
from outwood.engines.converting import TableWriter, write_events
from outwood.engines.hunting import hunt
from outwood.engines.job import Progress, load_job
from outwood.engines.result import Hunt
from outwood.errors import InputError, os_errors
from outwood.logs.events.declared import declared_events
from outwood.logs.reading import converted_folder as layout
from outwood.logs.reading.converted_folder import Folder
from outwood.outputs.frames import findings_frame
from outwood.review.fingerprint import fingerprint
from outwood.review.pivot.contacts import contacts, kept_events, spans
from outwood.review.pivot.links import mentions, with_ranks
from outwood.review.pivot.peers import rare_places
from outwood.review.pivot.saved import MENTIONS, RECORDS, Note, record_key
from outwood.verdicts import drafts_of

DRAFT = ".outwood-converting-"


def convert(paths: Sequence[str], output: str, progress: Progress, **options: Any) -> Folder:
    """The `options` are a hunt's. They decide the findings that are saved, and only the settings affect the events."""
    target = _checked_target(output, paths)
    job = load_job(paths, progress=progress, min_severity="low", new=False, pseudonymize=False, **options)
    # Taken first, in case a file changes during the hunt.
    hunted_with = fingerprint(options)
    with _replacing_folder(target) as draft:
        folder = write_events(job, draft)
        judged = {layout.table_name(each.name) for each in job.catalogue.events}
        if hunted_with and any(folder.manifest.rows.get(each) for each in judged):
            result = hunt(draft, top=0, progress=progress, _every_event=True, **options)
            progress("Writing", 0, 0)
            # A plug-in's own kind of event could not be read back without that plug-in.
            if all(each.name in declared_events() for each in kept_events(result)[0]):
                _save_hunt(result, TableWriter(folder))
                folder.manifest.hunted_with = hunted_with
                folder.save()
    return Folder(target, folder.manifest)


def _save_hunt(result: Hunt, writer: TableWriter) -> None:
    def save(name: str, rows: pl.DataFrame) -> None:
        writer.add(layout.HUNT + name, rows)

    (kinds, judged), site, findings = kept_events(result), result.scene.site, result.findings
    inside = vars(site.network.inside).copy()
    save("flagged", inside.pop("flagged").to_frame("address"))
    note = Note(
        summary=result.summary, kinds=[each.name for each in kinds], judged=judged, inside=inside,
        sids=site.network.accounts.sids,
    )  # fmt: skip
    save("note", pl.DataFrame({"note": [_as_json(note)]}))
    save("roles", site.hosts.roles)
    save("accounts", site.network.accounts.table)
    writer.add(layout.FINDINGS, findings_frame(findings))
    drafts = drafts_of(result.ranking, findings)
    rows = [(each.id, _as_json(each), _as_json(drafts[each.id])) for each in findings]
    save("findings", pl.DataFrame(rows, dict.fromkeys(["id", "finding", "draft"], pl.String), orient="row"))
    save("mentions", MENTIONS.to_frame())
    for each in mentions(result.ranking):
        save("mentions", each.select("rank", "ts", value=pl.first(), column=pl.lit(each.columns[0])).cast(MENTIONS))
    save("records", RECORDS.to_frame())
    for events in kinds:
        for ranked in with_ranks(result.ranking, events):
            for own in result.gather(events, ranked):
                save(
                    "records", own.select("ts", "rank", record=record_key(own), kind=pl.lit(events.name)).cast(RECORDS)
                )
    # Who dealt with whom is far smaller than the contacts themselves.
    parties = ("log", "source", "destination", "name", "user", "lookup", "at_machine")
    times, dealt = zip(*((spans(each), each.select(parties).unique()) for each in contacts(result)), strict=True)
    pairs = pl.concat(dealt).unique()
    users = pairs["user"].unique().drop_nulls().cast(pl.String)
    pairs = pairs.with_columns(site.network.accounts.spellings(users).column(pairs["user"]))
    save("spans", pl.concat(times).group_by("log").agg(pl.min("first"), pl.max("last")))
    save("users", users.to_frame())
    save("rare", rare_places(pairs.filter(pl.col("log") < judged)).to_frame())
    writer.flush()


def _as_json(value: Any) -> str:
    return json.dumps(msgspec.to_builtins(value))


def _checked_target(output: str, paths: Sequence[str]) -> Path:
    if URL.match(output):
        raise InputError("convert writes only on this machine; copy the folder afterwards, as with hdfs dfs -put.")
    target = Path(output).resolve()
    with os_errors(f"Cannot write {output}"):
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {output}: there is no folder {target.parent}.")
        _check_replaceable(target)
        if around := [each for each in paths if Path(each).resolve() in target.parents]:
            raise InputError(
                f"{output} lies within {around[0]}, whose logs would then be read twice; put it elsewhere."
            )
    return target


def _check_replaceable(target: Path) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    folder = layout.open_folder(target) if target.is_dir() else None
    if not folder or any(each.name.startswith(".") and each.name != ".DS_Store" for each in target.rglob("*")):
        raise InputError(f"{target} holds more than converted logs, so it is left as it is; name another folder.")


@contextmanager
def _replacing_folder(target: Path) -> Iterator[Path]:
    """A private draft that takes the folder's place only once it is whole."""
    with os_errors(f"Cannot write {target}"), ExitStack() as stack:
        _remove_stale_drafts(target.parent)
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=target.parent, prefix=DRAFT)))
        with suppress(OSError):
            stack.enter_context(locked(work, wait=True))
        (draft := work / "new").mkdir(0o700)
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        with taking_turns(target):
            # Something else may have been put there in the meantime.
            _check_replaceable(target)
            try:
                with suppress(FileNotFoundError):
                    target.rename(work / "old")
                draft.rename(target)
            finally:
                if not target.exists() and (work / "old").exists():
                    (work / "old").rename(target)


def _remove_stale_drafts(parent: Path) -> None:
    """Those that a killed process left. A live one holds the lock on its folder."""
    for work in parent.glob(f"{DRAFT}*"):
        with suppress(OSError), locked(work, wait=False) as ours:
            held = [each.name for each in work.iterdir()]
            if ours and (held == ["new"] or (not held and time.time() - work.stat().st_mtime > LOCKING_SECONDS)):
                shutil.rmtree(work)
