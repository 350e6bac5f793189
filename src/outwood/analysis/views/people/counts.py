"""Events become one row of counts for each person and day.

Whose machine each is can be known only once every log is read. So events are first tallied by machine,
and the tallies settled after.
"""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

import polars as pl

from outwood.analysis.behaviours.view import Scene, Step
from outwood.analysis.views.people.acts import ACTS, WATCHED, Act
from outwood.common.hashing import tie_breaker
from outwood.common.large_tables import has_twin
from outwood.common.units import DAY, MICROSECONDS
from outwood.logs.entities.accounts import Accounts
from outwood.logs.entities.background import MAIL_DOMAIN
from outwood.logs.entities.spellings import Spellings
from outwood.logs.events.activity import MAIL
from outwood.logs.events.kind import Events
from outwood.settings import Settings

LONGEST_DETAIL = 200
# A machine is someone's once they have used it on this many days, and more than any other.
OWNED_AFTER_DAYS = 3
MASS_MAIL_RECIPIENTS = 10
HOST = r"^(?:[A-Za-z][\w+.-]*://)?(?:[^/@?#]*@)?([^/:?#]+)"

_SUMS = ("events", "recipients", "outsiders", "attached")
_PLACE = ("user", "day", "pc")


@dataclass(frozen=True)
class UserDays:
    counts: pl.DataFrame
    """Sorted by `user` and `day`: `events`, `first`, `last`, each act, and `fresh` unless from a baseline."""
    tallies: dict[str, pl.DataFrame]
    machine_use: pl.DataFrame
    people: Spellings

    def examples(self, days: pl.DataFrame) -> pl.DataFrame:
        """For these user-days, events that stand for each watched act, with the `amount` that each stands for."""
        parts = []
        for log, table in self.tallies.items():
            rows = table.join(days.select("user", "day"), on=["user", "day"], how="semi")
            parts += [
                rows.select(
                    "user", "day", "pc", "id", "detail", time="first", amount=_amount(act), act=pl.lit(act.name)
                )
                for act in WATCHED
                if act.log == log
            ]
        return pl.concat(parts).filter(pl.col("amount") > 0)


def summariser(events: Events, scene: Scene) -> Step:
    return partial(_summarise, events.name, scene.settings, mail_domains(scene) if events == MAIL else ())


def _summarise(log: str, settings: Settings, domains: tuple[str, ...], events: pl.DataFrame) -> pl.DataFrame:
    return tally(_describe(log, events.rename({"ts": "time"}), settings, domains).collect(engine="in-memory"))


def settle(
    tallies: dict[str, pl.DataFrame], past_counts: pl.DataFrame | None, past_use: pl.DataFrame | None
) -> UserDays:
    """The past is what a baseline holds. Where it and these logs have the same user-day, the logs stand."""
    use = pl.concat(table.lazy().select(_PLACE) for table in tallies.values()).unique().collect()
    past_use = use.clear() if past_use is None else past_use
    users, pcs = ([table[column].unique().drop_nulls() for table in (use, past_use)] for column in ("user", "pc"))
    people, machines = Accounts().spellings(*users), Spellings.of_machines(*pcs)

    def respelled(table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(people.column(table["user"]), machines.column(table["pc"]))

    tallies = {log: respelled(table) for log, table in tallies.items()}
    use = respelled(pl.concat([use, past_use])).unique()
    foreign = _foreign_machines(use)
    for log, table in tallies.items():
        met = table.lazy().select(_PLACE).join(foreign.lazy().filter("foreign"), _PLACE, "left", maintain_order="left")
        tallies[log] = table.hstack(met.select(pl.col("foreign").fill_null(False)).collect())
    totals = [pl.sum("events"), pl.min("first"), pl.max("last")]
    by_log = []
    for log, table in tallies.items():
        amounts = {act.name: _amount(act) for act in ACTS if act.log == log}
        by_log.append(
            table.lazy().with_columns(**amounts).group_by("user", "day").agg(*totals, pl.sum(*amounts)).collect()
        )
    none = pl.DataFrame(schema=dict.fromkeys((act.name for act in ACTS), pl.Int64))
    counts = (
        pl.concat([none, *by_log], how="diagonal").lazy().group_by("user", "day").agg(*totals, pl.sum(*none.columns))
    )
    counts = counts.with_columns(fresh=True)
    if past_counts is not None:
        past_counts = past_counts.with_columns(people.column(past_counts["user"]))
        past_counts = past_counts.group_by("user", "day").agg(*totals, pl.exclude("events", "first", "last").sum())
        earlier = past_counts.lazy().join(counts, on=["user", "day"], how="anti").with_columns(fresh=False)
        counts = pl.concat([counts, earlier], how="diagonal").with_columns(pl.col(none.columns).fill_null(0))
    return UserDays(counts.sort("user", "day").collect(), tallies, use, people)


def _amount(act: Act) -> pl.Expr:
    return act.when.cast(pl.Int64).fill_null(0) * pl.col(act.of)


def _describe(log: str, events: pl.DataFrame, settings: Settings, domains: tuple[str, ...]) -> pl.LazyFrame:
    """Each event as a tally of one: what the acts ask about it, and enough to show it as evidence."""
    start, end = settings.working_minutes
    minute = pl.col("time") % (DAY * MICROSECONDS) // (60 * MICROSECONDS)
    at_work = (minute >= start) & (minute < end) if start < end else (minute >= start) | (minute < end)
    day = (pl.col("time") // (DAY * MICROSECONDS)).cast(pl.Int32).cast(pl.Date)
    if log == "http":
        events = _with_sites(events, settings)
    elif log == "email":
        events = _with_recipients(events, domains)
    return events.lazy().select(
        pl.col("user").cast(pl.Categorical),
        pl.col("pc").str.to_uppercase().cast(pl.Categorical),
        "id",
        day=day,
        late=~at_work,
        day_off=~day.dt.weekday().is_in(settings.working_weekdays),
        events=pl.lit(1, pl.Int64),
        first="time",
        last="time",
        **_facts(log),
    )


def _facts(log: str) -> dict[str, pl.Expr]:
    activity = pl.col("activity").str.to_lowercase()
    if log == "file":
        return {
            # In a log without that column, every row is a copy to removable media.
            "to_media": pl.coalesce(
                "to_removable_media",
                pl.col("from_removable_media").is_null()
                & _says(activity, "copy|copie|writ|wrote", True)
                & ~_says(activity, "from", False),
            ),
            "extension": pl.col("filename").str.extract(r"\.(\w{1,5})\s*$").str.to_lowercase(),
            "detail": pl.col("filename"),
        }
    if log == "email":
        return {
            "sent": ~_says(activity, "view|receive|read", False),
            # These keep unlike emails in separate tallies, so that each tally's example is a fair one.
            "outward": pl.col("outsiders") > 0,
            "attaching": pl.col("attached") > 0,
            "mass": pl.col("recipients") >= MASS_MAIL_RECIPIENTS,
            **{name: pl.col(name).cast(pl.Int64) for name in _SUMS[1:]},
            "detail": pl.col("everyone"),
        }
    if log == "http":
        return {"site": pl.col("site"), "upload": _says(activity, "upload|post|put", False), "detail": pl.col("url")}
    return {"activity": activity, "detail": activity}


def _says(activity: pl.Expr, words: str, if_absent: bool) -> pl.Expr:
    return activity.str.contains(words).fill_null(if_absent)


def _with_sites(events: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    listed = tomllib.loads(files("outwood.analysis.views.people").joinpath("sites.toml").read_text("utf-8"))
    host = pl.col("host").str.to_lowercase().str.strip_chars(". ")

    def matches(entries: Iterable[str]) -> pl.Expr:
        patterns = [
            rf"(?:^|\.){pl.escape_regex(e.lower())}$" if "." in e else pl.escape_regex(e.lower()) for e in entries if e
        ]
        return host.str.contains("|".join(patterns)) if patterns else pl.lit(False)

    kind = pl.coalesce(
        *(pl.when(matches(entries)).then(pl.lit(name)) for name, entries in [*settings.sites.items(), *listed.items()])
    )
    hosts = events.lazy().select(host=pl.col("url").str.extract(HOST)).collect()
    kinds = hosts.unique().with_columns(site=kind).drop_nulls()
    return events.with_columns(
        site=hosts["host"].replace_strict(kinds["host"], kinds["site"], default=None, return_dtype=pl.String)
    )


def merge(parts: pl.DataFrame) -> pl.DataFrame:
    """Logs run by time or by person, so few tallies have a twin in another batch."""
    twinned = has_twin(parts.select(_key(parts)).hash_rows())
    return pl.concat([parts.filter(~twinned), tally(parts.filter(twinned))])


def _key(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if name not in (*_SUMS, "first", "last", "id", "detail")]


def tally(table: pl.DataFrame) -> pl.DataFrame:
    """Events that every act treats alike become one row, which keeps the earliest as its example."""
    sums, key = [name for name in _SUMS if name in table.columns], _key(table)
    earliest = pl.col("first") // 1000 * 2**16 + tie_breaker(pl.coalesce("id", "detail"), pl.col("first"), 16)
    marked = table.lazy().with_row_index("row").with_columns(earliest=earliest)
    merged = (
        marked.group_by(key)
        .agg(pl.sum(*sums), pl.min("first"), pl.max("last"), pl.col("row").min_by("earliest"))
        .collect()
    )
    # Text is copied out, since a mere slice of it would keep its whole block of the file in memory.
    examples = table["id", "detail"][merged["row"]].select(pl.all().str.head(LONGEST_DETAIL) + "")
    return merged.hstack(examples).select(table.columns)


def mail_domains(scene: Scene) -> tuple[str, ...]:
    """Those in the settings, the baseline or the staff directory, or else the one that most people send from."""
    given = tuple(domain.lower().lstrip("@") for domain in scene.settings.mail_domains)
    saved = tuple(scene.baseline.note.get("mail_domains", ())) if scene.baseline else ()
    listed = scene.background["staff"]["email"].str.extract(MAIL_DOMAIN).str.to_lowercase().drop_nulls().unique().sort()
    ranked = scene.background["senders"].group_by("domain").agg(people=pl.len(), sent=pl.sum("count"))
    return (
        given
        or saved
        or tuple(listed)
        or tuple(ranked.sort("people", "sent", "domain", descending=True)["domain"].head(1))
    )


def _with_recipients(emails: pl.DataFrame, domains: tuple[str, ...]) -> pl.DataFrame:
    """With no known domain, no recipient is said to be outside."""
    ours = rf"(?i)@(?:[\w.-]*\.)?(?:{'|'.join(map(pl.escape_regex, domains))})(?:[^\w.-]|$)" if domains else "@"
    everyone, listed = pl.col("everyone"), pl.col("attachments").str.strip_chars()
    # A count in some logs, and a list of names in others.
    number = listed.cast(pl.Float64, strict=False).fill_nan(0).clip(0, 1e6)
    return (
        emails.lazy()
        .with_columns(everyone=pl.concat_str("to", "cc", "bcc", separator=";", ignore_nulls=True))
        .with_columns(
            recipients=everyone.str.count_matches("@", literal=True),
            insiders=everyone.str.count_matches(ours),
            attached=pl.coalesce(number, (listed.str.count_matches(";", literal=True) + 1) * (listed != ""), 0),
        )
        .with_columns(outsiders=pl.col("recipients") - pl.col("insiders"))
        .collect()
    )


def _foreign_machines(use: pl.DataFrame) -> pl.DataFrame:
    """Whether each machine that a person used on a day was, by the record up to that day, someone else's."""
    days = pl.col("days")
    used = use.drop_nulls().unique().sort("day").with_columns(days=pl.int_range(1, pl.len() + 1).over("user", "pc"))

    def most_so_far(value: pl.Expr, group: str, name: str) -> pl.DataFrame:
        daily = used.group_by(group, "day").agg(value.max().alias(name)).sort("day")
        return used.join(daily.with_columns(pl.col(name).cum_max().over(group)), on=[group, "day"])

    used = most_so_far(days, "user", "favourite")
    # Some people have two machines.
    own = 2 * days >= pl.col("favourite")
    used = most_so_far(days * own, "pc", "owners")
    return used.select(*_PLACE, foreign=~own & (pl.col("owners") >= pl.max_horizontal(OWNED_AFTER_DAYS, 2 * days)))
