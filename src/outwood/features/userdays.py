"""Events become one row of counts for each person and day.

Two things are known only once every log is read: whose machine each is, and which mail domains are
the organisation's. So events are first tallied by machine and mail domain, and the tallies settled after.
"""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files

import polars as pl

from outwood.features.acts import ACTS, WATCHED, Act
from outwood.readers.times import MICROSECONDS
from outwood.settings import Settings

DAY = 86_400 * MICROSECONDS
LONGEST_DETAIL = 200
# Tallies are merged when they have grown by this many rows, so that unsorted logs take no more memory.
MERGE_ROWS = 1_000_000
# A machine is someone's once they have used it on this many days, and more than any other.
OWNED_AFTER_DAYS = 3
HOST = r"^(?:[A-Za-z][\w+.-]*://)?(?:[^/@?#]*@)?([^/:?#]+)"
MAIL_DOMAIN = r"@([\w.-]+)"

_PLACE = ("user", "day", "pc")


@dataclass(frozen=True)
class UserDays:
    counts: pl.DataFrame
    """`user`, `day`, `events`, `first`, `last` and a column for each act, sorted by user and day."""
    tallies: dict[str, pl.DataFrame]
    mail_domains: tuple[str, ...]

    def examples(self, days: pl.DataFrame) -> pl.DataFrame:
        """For these user-days, events that stand for each watched act, with the `amount` that each stands for."""
        parts = []
        for log, tally in self.tallies.items():
            rows = tally.join(days.select("user", "day"), on=["user", "day"], how="semi")
            parts += [
                rows.select(
                    "user", "day", "pc", "id", "detail", time="first", amount=_amount(act), act=pl.lit(act.name)
                )
                for act in WATCHED
                if act.log == log
            ]
        return pl.concat(parts).filter(pl.col("amount") > 0)


@dataclass
class DayCounter:
    settings: Settings
    _tallies: dict[str, list[pl.DataFrame]] = field(default_factory=dict)
    _merged_rows: dict[str, int] = field(default_factory=dict)

    def add(self, log: str, events: pl.DataFrame) -> None:
        parts = self._tallies.setdefault(log, [])
        parts.append(_tally(_describe(log, events, self.settings)))
        if sum(map(len, parts)) > 2 * self._merged_rows.get(log, 0) + MERGE_ROWS:
            parts[:] = [_tally(pl.concat(parts).lazy())]
            self._merged_rows[log] = len(parts[0])

    def settle(self, staff_emails: pl.Series) -> UserDays:
        tallies = {log: pl.concat(parts) for log, parts in self._tallies.items()}
        spellings = _spellings(tallies.values())
        if spellings:
            tallies = {
                log: tally.with_columns(pl.col("user").cast(pl.String).replace(spellings).cast(pl.Categorical))
                for log, tally in tallies.items()
            }
        domains = tuple(domain.lower().lstrip("@") for domain in self.settings.mail_domains)
        domains = domains or _likely_domain(staff_emails, tallies.get("email"))
        foreign = _foreign_machines(pl.concat([tally.select(_PLACE).unique() for tally in tallies.values()]))
        for log, tally in tallies.items():
            rows = (
                tally.lazy()
                .join(foreign.lazy(), on=_PLACE, how="left")
                .with_columns(pl.col("foreign").fill_null(False))
            )
            if log == "email":
                rows = rows.join(_outsiders(tally["domains"], domains).lazy(), on="domains", how="left")
            tallies[log] = rows.collect()
        amounts = [
            tally.lazy().select("user", "day", "events", "first", "last", **{
                act.name: _amount(act) if act.log == log else pl.lit(0, pl.Int64) for act in ACTS
            })
            for log, tally in tallies.items()
        ]  # fmt: skip
        totals = [pl.col("events", *(act.name for act in ACTS)).sum(), pl.min("first"), pl.max("last")]
        counts = pl.concat(amounts).group_by("user", "day").agg(totals).sort("user", "day")
        return UserDays(counts.collect(), tallies, domains)


def _amount(act: Act) -> pl.Expr:
    return act.amount.cast(pl.Int64).fill_null(0) * pl.col("events")


def _describe(log: str, events: pl.DataFrame, settings: Settings) -> pl.LazyFrame:
    """Each event as a tally of one: what the acts ask about it, and enough to show it as evidence."""
    start, end = settings.working_minutes
    minute = pl.col("time") % DAY // (60 * MICROSECONDS)
    at_work = (minute >= start) & (minute < end) if start < end else (minute >= start) | (minute < end)
    day = (pl.col("time") // DAY).cast(pl.Int32).cast(pl.Date)
    if log == "http":
        events = _with_sites(events, settings)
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
                "to_removable_media", pl.col("from_removable_media").is_null() & _says(activity, "copy|write", True)
            ),
            "extension": pl.col("filename").str.extract(r"\.(\w{1,5})\s*$").str.to_lowercase(),
            "detail": pl.col("filename"),
        }
    if log == "email":
        everyone, listed = (
            pl.concat_str("to", "cc", "bcc", separator=";", ignore_nulls=True),
            pl.col("attachments").str.strip_chars(),
        )
        return {
            "sent": ~_says(activity, "view|receive|read", False),
            "recipients": everyone.str.count_matches("@", literal=True),
            "domains": everyone.str.extract_all(MAIL_DOMAIN).list.join("").cast(pl.Categorical),
            "sender": pl.col("from").str.extract(MAIL_DOMAIN).cast(pl.Categorical),
            # A count in some logs, and a list of names in others.
            "attached": pl.coalesce(
                listed.cast(pl.Float64, strict=False).fill_nan(0).clip(0, 1e6), listed.str.count_matches("[^;]+"), 0
            ).cast(pl.Int32),
            "detail": everyone,
        }
    if log == "http":
        return {"site": pl.col("site"), "upload": _says(activity, "upload|post|put", False), "detail": pl.col("url")}
    return {"activity": activity, "detail": activity}


def _says(activity: pl.Expr, words: str, if_absent: bool) -> pl.Expr:
    return activity.str.contains(words).fill_null(if_absent)


def _with_sites(events: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    listed = tomllib.loads(files("outwood.features").joinpath("sites.toml").read_text("utf-8"))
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


def _tally(rows: pl.LazyFrame) -> pl.DataFrame:
    """Events that every act treats alike become one row, which keeps the earliest as its example."""
    kept = ("events", "first", "last", "id", "detail")
    key = [name for name in rows.collect_schema() if name not in kept]
    table = rows.collect()
    earliest = pl.col("first") // 1000 * 2**16 + ((pl.col("id").hash() ^ pl.col("detail").hash()) % 2**16).cast(
        pl.Int64
    )
    marked = table.lazy().with_row_index("row").with_columns(earliest=earliest)
    tally = (
        marked.group_by(key)
        .agg(pl.sum("events"), pl.min("first"), pl.max("last"), pl.col("row").min_by("earliest"))
        .collect()
    )
    # Text is copied out, since a mere slice of it would keep its whole block of the file in memory.
    examples = table["id", "detail"][tally["row"]].select(pl.all().str.head(LONGEST_DETAIL) + "")
    return tally.hstack(examples).select(table.columns)


def _spellings(tallies: Iterable[pl.DataFrame]) -> dict[str, str]:
    """Names that differ only in case are one person, shown in the spelling that sorts first."""
    users = pl.concat([tally["user"].unique() for tally in tallies]).unique().cast(pl.String).to_frame()
    chosen = users.with_columns(chosen=pl.col("user").min().over(pl.col("user").str.to_lowercase()))
    return dict(chosen.filter(pl.col("user") != pl.col("chosen")).iter_rows())


def _likely_domain(staff_emails: pl.Series, emails: pl.DataFrame | None) -> tuple[str, ...]:
    """The staff directory's domains, or else the one that most people send from."""
    listed = staff_emails.str.extract(MAIL_DOMAIN).str.to_lowercase().drop_nulls()
    if len(listed) or emails is None:
        return tuple(listed.unique().sort())
    senders = (
        emails.filter("sent").select("user", domain=pl.col("sender").cast(pl.String).str.to_lowercase()).drop_nulls()
    )
    ranked = senders.group_by("domain").agg(people=pl.col("user").n_unique(), sent=pl.len())
    return tuple(ranked.sort("people", "sent", "domain", descending=True)["domain"].head(1))


def _outsiders(lists: pl.Series, domains: tuple[str, ...]) -> pl.DataFrame:
    """How many of each list's recipients are outside. With no known domain, none is said to be."""
    ours = rf"(?i)@(?:[\w.-]*\.)?(?:{'|'.join(map(pl.escape_regex, domains))})\.?;" if domains else "@"
    marked = pl.col("domains").cast(pl.String).str.replace_all("@", ";@", literal=True) + ";"
    return (
        lists.unique().to_frame().with_columns(outsiders=marked.str.count_matches("@") - marked.str.count_matches(ours))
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
