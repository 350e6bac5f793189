"""Events become one row of counts for each person and day.

Whose machine each is can be known only once every log is read. So events are first tallied by machine,
and the tallies settled after.
"""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files

import polars as pl

from outwood.entities.spellings import Spellings, account_parts, machine_parts
from outwood.views.people.acts import ACTS, WATCHED, Act
from outwood.views.periods import tame_period
from outwood.formats.times import MICROSECONDS
from outwood.settings import Settings

DAY = 86_400 * MICROSECONDS
LONGEST_DETAIL = 200
# Tallies are merged when they have grown by this many rows, so that unsorted logs take no more memory.
MERGE_ROWS = 1_000_000
# A machine is someone's once they have used it on this many days, and more than any other.
OWNED_AFTER_DAYS = 3
MASS_MAIL_RECIPIENTS = 10
HOST = r"^(?:[A-Za-z][\w+.-]*://)?(?:[^/@?#]*@)?([^/:?#]+)"
MAIL_DOMAIN = r"@([\w.-]+)"

_SUMS = ("events", "recipients", "outsiders", "attached")
_PLACE = ("user", "day", "pc")


@dataclass(frozen=True)
class UserDays:
    counts: pl.DataFrame
    """Sorted by `user` and `day`: `events`, `first`, `last`, each act, and `fresh` unless from a baseline."""
    tallies: dict[str, pl.DataFrame]
    mail_domains: tuple[str, ...]
    machine_use: pl.DataFrame
    people: Spellings
    days: pl.DataFrame
    """How many events each day had, wild times included."""
    duplicates: int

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
    mail_domains: tuple[str, ...] | None = None
    duplicates: int = 0
    _tallies: dict[str, list[pl.DataFrame]] = field(default_factory=dict)
    _merged_rows: dict[str, int] = field(default_factory=dict)

    def learn_mail_domains(self, emails: pl.DataFrame, staff_emails: pl.Series) -> None:
        given = tuple(domain.lower().lstrip("@") for domain in self.settings.mail_domains)
        self.mail_domains = given or _likely_domains(staff_emails, emails)

    def absorb(self, other: "DayCounter") -> None:
        for log, parts in other._tallies.items():
            self._tallies.setdefault(log, []).extend(parts)

    def add(self, log: str, events: pl.DataFrame, staff_emails: pl.Series) -> pl.DataFrame:
        """Returns the events as they were counted, without their text."""
        if log == "email" and not self.mail_domains:
            self.learn_mail_domains(events, staff_emails)
        parts = self._tallies.setdefault(log, [])
        described = _describe(log, events, self.settings, self.mail_domains or ()).collect()
        parts.append(_tally(described.lazy()))
        if sum(map(len, parts)) > 2 * self._merged_rows.get(log, 0) + MERGE_ROWS:
            parts[:] = [_tally(pl.concat(parts).lazy())]
            self._merged_rows[log] = len(parts[0])
        return described.drop("id", "detail", "first", "last")

    def take_back(self, log: str, copies: pl.DataFrame) -> None:
        """Of events as `add` returned them, or their `tally_of`. A copy changes no time and no example, only sums."""
        self.duplicates += int(copies["events"].sum())
        owed = tally_of(copies).with_columns(-pl.col(name) for name in _SUMS if name in copies)
        self._tallies[log].append(pl.concat([self._tallies[log][0].clear(), owed], how="diagonal"))

    def settle(self, past_counts: pl.DataFrame | None = None, past_use: pl.DataFrame | None = None) -> UserDays:
        """The past is what a baseline holds. Where it and these logs have the same user-day, the logs stand."""
        tallies = {log: pl.concat(parts) for log, parts in self._tallies.items()}
        days = pl.concat(tally.group_by("day").agg(rows=pl.sum("events")) for tally in tallies.values())
        tame = (pl.col("day").cast(pl.Int64) * DAY).is_between(*tame_period(days), closed="left")
        tallies = {log: tally.filter(tame) for log, tally in tallies.items()}
        use = pl.concat(tally.select(_PLACE).unique() for tally in tallies.values())
        past_use = use.clear() if past_use is None else past_use
        people, machines = (
            Spellings.of(parts, *(table[column].unique().drop_nulls() for table in (use, past_use)))
            for parts, column in ((account_parts, "user"), (machine_parts, "pc"))
        )

        def respelled(table: pl.DataFrame) -> pl.DataFrame:
            return table.with_columns(people.column(table["user"]), machines.column(table["pc"]))

        tallies = {log: respelled(tally) for log, tally in tallies.items()}
        use = respelled(pl.concat([use, past_use])).unique()
        foreign = _foreign_machines(use)
        for log, tally in tallies.items():
            rows = (
                tally.lazy()
                .join(foreign.lazy(), on=_PLACE, how="left")
                .with_columns(pl.col("foreign").fill_null(False))
            )
            tallies[log] = rows.collect()
        totals = [pl.sum("events"), pl.min("first"), pl.max("last")]
        by_log = []
        for log, tally in tallies.items():
            amounts = {act.name: _amount(act) for act in ACTS if act.log == log}
            by_log.append(
                tally.lazy().with_columns(**amounts).group_by("user", "day").agg(*totals, pl.sum(*amounts)).collect()
            )
        none = pl.DataFrame(schema=dict.fromkeys((act.name for act in ACTS), pl.Int64))
        counts = (
            pl.concat([none, *by_log], how="diagonal")
            .lazy()
            .group_by("user", "day")
            .agg(*totals, pl.sum(*none.columns))
        )
        counts = counts.with_columns(fresh=True)
        if past_counts is not None:
            past_counts = past_counts.with_columns(people.column(past_counts["user"]))
            past_counts = past_counts.group_by("user", "day").agg(*totals, pl.exclude("events", "first", "last").sum())
            earlier = past_counts.lazy().join(counts, on=["user", "day"], how="anti").with_columns(fresh=False)
            counts = pl.concat([counts, earlier], how="diagonal").with_columns(pl.col(none.columns).fill_null(0))
        return UserDays(
            counts.sort("user", "day").collect(), tallies, self.mail_domains or (), use, people, days, self.duplicates
        )


def _amount(act: Act) -> pl.Expr:
    return act.when.cast(pl.Int64).fill_null(0) * pl.col(act.of)


def _describe(log: str, events: pl.DataFrame, settings: Settings, domains: tuple[str, ...]) -> pl.LazyFrame:
    """Each event as a tally of one: what the acts ask about it, and enough to show it as evidence."""
    start, end = settings.working_minutes
    minute = pl.col("time") % DAY // (60 * MICROSECONDS)
    at_work = (minute >= start) & (minute < end) if start < end else (minute >= start) | (minute < end)
    day = (pl.col("time") // DAY).cast(pl.Int32).cast(pl.Date)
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
    listed = tomllib.loads(files("outwood.views.people").joinpath("sites.toml").read_text("utf-8"))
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


def tally_of(counted: pl.DataFrame) -> pl.DataFrame:
    sums = [name for name in _SUMS if name in counted]
    return counted.group_by(pl.exclude(sums)).agg(pl.sum(*sums))


def _tally(rows: pl.LazyFrame) -> pl.DataFrame:
    """Events that every act treats alike become one row, which keeps the earliest as its example."""
    sums = [name for name in _SUMS if name in rows.collect_schema()]
    kept = (*sums, "first", "last", "id", "detail")
    key = [name for name in rows.collect_schema() if name not in kept]
    table = rows.collect()
    earliest = pl.col("first") // 1000 * 2**16 + ((pl.col("id").hash() ^ pl.col("detail").hash()) % 2**16).cast(
        pl.Int64
    )
    marked = table.lazy().with_row_index("row").with_columns(earliest=earliest)
    tally = (
        marked.group_by(key)
        .agg(pl.sum(*sums), pl.min("first"), pl.max("last"), pl.col("row").min_by("earliest"))
        .collect()
    )
    # Text is copied out, since a mere slice of it would keep its whole block of the file in memory.
    examples = table["id", "detail"][tally["row"]].select(pl.all().str.head(LONGEST_DETAIL) + "")
    return tally.hstack(examples).select(table.columns)


def _likely_domains(staff_emails: pl.Series, emails: pl.DataFrame) -> tuple[str, ...]:
    """The staff directory's domains, or else the one that most people send from in the first emails read."""
    listed = staff_emails.str.extract(MAIL_DOMAIN).str.to_lowercase().drop_nulls()
    if len(listed):
        return tuple(listed.unique().sort())
    senders = emails.select("user", domain=pl.col("from").str.extract(MAIL_DOMAIN).str.to_lowercase()).drop_nulls()
    ranked = senders.group_by("domain").agg(people=pl.col("user").n_unique(), sent=pl.len())
    return tuple(ranked.sort("people", "sent", "domain", descending=True)["domain"].head(1))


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
