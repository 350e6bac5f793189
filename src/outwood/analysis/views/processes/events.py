"""Gives each process event its template and its signs. The work is done once for each distinct event of a batch."""

import polars as pl

from outwood.analysis.views.processes import signs
from outwood.analysis.views.processes.templates import (
    ENCODED,
    LONGEST_TEMPLATE,
    abridged,
    disguises,
    template_of,
)
from outwood.logs.entities import commands, programs
from outwood.logs.events.process import ACTS, FILE, LONGEST_SHOWN, LOOKUP, REGISTRY, SCRIPT

CASES = [each.column for each in signs.OF_ONE_EVENT]
_ACT, _COMMAND, _DECODED, _TARGET = map(pl.col, ("act", "command", "decoded", "target"))
_HAS_SIGN = pl.any_horizontal(pl.col(CASES).is_not_null())
_WHO = ("program", "parent", "original_name", "as_system", "from_hidden")
_DERIVED = pl.Schema({
    "row": pl.UInt32(), "template": pl.String(), "shown": pl.String(), "name": pl.String(), "folder": pl.String(),
    "parent_name": pl.String(), "parent_folder": pl.String(), "questions": pl.String(), "length": pl.Int32(),
    "unseen": pl.Boolean(), "traced": pl.Boolean(), "packaged": pl.Boolean(), **dict.fromkeys(CASES, pl.UInt8()),
})  # fmt: skip
# PowerShell writes these modules itself, around every command of Windows' own.
_GENERATED = r"__cmdletization|\.ForwardHelpTargetName|^\s*@\{\s*GUID\s*="


def derived(events: pl.DataFrame) -> pl.DataFrame:
    """Every start and script, and those other events that show a sign."""
    user, realm, parent = map(pl.col, ("user", "realm", "parent_command"))
    events = events.with_columns(
        from_hidden=parent.str.contains(ENCODED) & parent.str.contains(f"(?i){signs.UNSEEN}"),
        as_system=user.is_in(["system"]) | user.str.ends_with("$"),
        as_server=(user.is_in(programs.SERVERS_ACCOUNTS) | (realm == "iis apppool")).fill_null(False),
    )
    numbered = events.select("act", "command", "decoded", "target", "detail", *_WHO).with_row_index("row")
    parts = (
        (_commands if act in signs.COMMAND else _deeds)(part, act).select(_DERIVED.names()).cast(_DERIVED)
        for (act,), part in numbered.partition_by("act", as_dict=True).items()
        if act in ACTS and act != LOOKUP
    )
    own = pl.concat([_DERIVED.to_frame(), *parts]).sort("row")
    rows = events[own["row"]].hstack(own.drop("row"))
    # Most starts can be in no tree that matters. Without their ids, like ones merge into one summary.
    traced = pl.col("traced") | pl.col("as_server")
    return rows.with_columns(
        pl.when(traced).then(pl.col("pid", "parent_pid", "shown")).name.keep(),
        began=pl.when(traced).then((pl.col("ts") // 1000).cast(pl.Datetime("ms"))),
        source="machine",
    )


def _each_once(rows: pl.DataFrame, key: list[str], *steps: dict[str, pl.Expr]) -> pl.DataFrame:
    distinct = rows.lazy().select(key).unique()
    for step in steps:
        distinct = distinct.with_columns(**step)
    return rows.join(distinct.collect(), on=key, how="left", nulls_equal=True)


def _with_programs(rows: pl.DataFrame) -> pl.DataFrame:
    name, parent, original = (programs.name_of(pl.col(each)) for each in ("program", "parent", "original_name"))
    return _each_once(
        rows,
        ["program", "parent", "original_name"],
        {"name": name.fill_null("a program"), "parent_name": parent, "original": programs.stem_of(original)},
        {
            "stem": programs.stem_of(pl.col("name")),
            "sort": programs.role_of(pl.col("name")).fill_null(""),
            "parent_sort": programs.role_of(pl.col("parent_name")),
            "original_sort": programs.role_of(pl.col("original")),
            "folder": programs.place_of(pl.col("program")),
            "parent_folder": programs.place_of(pl.col("parent")),
        },
    )


def _with_cases(rows: pl.DataFrame, act: str, *steps: dict[str, pl.Expr]) -> pl.DataFrame:
    cases = {each.column: each.met(act) for each in signs.OF_ONE_EVENT}
    read = {name for step in (*steps, cases) for each in step.values() for name in each.meta.root_names()}
    return _each_once(rows, sorted(read & set(rows.columns)), *steps, cases)


def _commands(rows: pl.DataFrame, act: str) -> pl.DataFrame:
    if act == SCRIPT:
        rows = rows.filter(~_COMMAND.str.contains(_GENERATED))
    whole = pl.concat_str(_COMMAND.fill_null(pl.col("name")), _DECODED, separator=" ⇒ ", ignore_nulls=True)
    rows = _each_once(
        _with_programs(rows),
        ["name", "command", "decoded"],
        {"whole": whole, "has_command": _COMMAND.is_not_null(), "is_encoded": _DECODED.is_not_null()},
        {
            "template": template_of(pl.col("whole").str.replace_all(r"\s*\n\s*", "; ")),
            "disguises": disguises(pl.col("whole")),
        },
    )
    text = pl.col("text")
    asked = (
        pl.when(~text.str.contains(r" /(?:add|del)"))
        .then(text)
        .str.extract_all(commands.QUESTIONS)
        .list.eval(pl.element().str.replace_all(r"^-c |[;&|]|1", "").str.strip_chars())
    )
    rows = _with_cases(
        rows,
        act,
        {"text": commands.plain(pl.col("template")), "length": pl.col("template").str.len_bytes()},
        {
            "questions": asked.list.unique().list.sort().list.join(",").replace("", None),
            "unseen": text.str.contains(signs.UNSEEN),
            "payload": text.str.extract(commands.PAYLOAD),
        },
    )
    in_a_tree = pl.any_horizontal(
        _HAS_SIGN,
        pl.col("questions").is_not_null(),
        pl.col("parent").is_null(),
        ~pl.col("sort").is_in(["", programs.HUB, programs.BROWSER]),
        ~pl.col("parent_sort").is_in([programs.HUB, programs.BROWSER]),
        ~pl.col("folder").is_in([programs.SYSTEM, programs.INSTALLED]),
        ~pl.col("parent_folder").is_in([programs.SYSTEM, programs.INSTALLED]),
    )
    packaged = (
        programs.place_of(_TARGET).is_in([programs.SYSTEM, programs.INSTALLED]) if act == SCRIPT else pl.lit(False)
    )
    rows = rows.with_columns(
        pl.col("template").str.head(LONGEST_TEMPLATE), traced=in_a_tree.fill_null(False), packaged=packaged
    )
    rows = rows.with_columns(whole=pl.when("traced").then("whole"))
    return _each_once(rows, ["whole"], {"shown": _shortened(abridged(pl.col("whole")))})


def _deeds(rows: pl.DataFrame, act: str) -> pl.DataFrame:
    rows = _with_cases(
        _with_programs(rows.drop_nulls("target")),
        act,
        {
            "text": _TARGET.str.to_lowercase().str.strip_suffix(".exe" * (act != FILE)),
            "payload": commands.plain(pl.col("detail")),
        },
    )
    told = pl.concat_str(_TARGET, pl.when(act == REGISTRY).then("detail"), separator=" = ", ignore_nulls=True)
    return rows.filter(_HAS_SIGN).with_columns(
        template=template_of(_TARGET).str.head(LONGEST_TEMPLATE), shown=_shortened(abridged(told)), traced=True,
        **dict.fromkeys(["questions", "length", "unseen", "packaged"]),
    )  # fmt: skip


def _shortened(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.len_chars() > LONGEST_SHOWN).then(text.str.head(LONGEST_SHOWN) + "…").otherwise(text)
