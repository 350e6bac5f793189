"""Plants innocent, company-wide changes in CERT's logs, and counts who is accused and who is still caught.

python benchmarks/changes.py FOLDER ANSWERS [--users '^[M-Z]'] [--only CHANGE ...]

Each change begins in the middle of the logs. A false case is one whose user has no malicious day in the answer key.
An insider is caught when a malicious day is in the top 1% of user-days, and counts only if the change left all of
their records on those days.
"""

import argparse
import shutil
import tempfile
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from outwood import hunt
from outwood.evaluation.labels import read_answers
from outwood.evaluation.metrics import insiders_caught

DATE, USER = pl.col("date"), pl.col("user")
DAY = DATE.dt.date().alias("day")


@dataclass
class Company:
    logs: dict[str, pl.DataFrame]
    staff: dict[str, pl.DataFrame]
    """By month."""
    start: datetime
    random: np.random.Generator

    @property
    def after(self) -> pl.Expr:
        return self.start <= DATE

    def some(self, share: float) -> list[str]:
        users = self.logs["logon"]["user"].unique().sort()
        return users.filter(self.random.random(len(users)) < share).to_list()

    def arrivals(self) -> pl.DataFrame:
        """Each person's first logon of each day."""
        logons = self.logs["logon"].filter(activity="Logon").sort("date", "user").with_columns(DAY)
        return logons.unique(["user", "day"], keep="first", maintain_order=True).select("date", "user", "pc")

    def repeated(self, rows: pl.DataFrame, means: np.ndarray | float) -> pl.DataFrame:
        """Each row about `means` times, in the next four hours."""
        rows = rows[np.arange(len(rows)).repeat(self.random.poisson(means, len(rows)))]
        return rows.with_columns(DATE + pl.duration(seconds=pl.Series(self.random.integers(14_400, size=len(rows)))))

    def add(self, log: str, rows: pl.DataFrame) -> None:
        self.logs[log] = pl.concat([self.logs.get(log, rows.clear()), rows], how="diagonal")

    def drop(self, when: pl.Expr, *logs: str) -> None:
        self.logs |= {log: self.logs[log].filter(~when) for log in logs or self.logs}

    def delay(self, when: pl.Expr, hours: int) -> None:
        moved = pl.when(when).then(DATE + timedelta(hours=hours)).otherwise(DATE)
        self.logs = {log: rows.with_columns(date=moved) for log, rows in self.logs.items()}


def unchanged(company: Company) -> None:
    pass


def usb_token(company: Company) -> None:
    """Everyone plugs in a token on arrival."""
    plugged = company.arrivals().filter(company.after)
    company.add("device", plugged.with_columns(DATE + timedelta(minutes=1), activity=pl.lit("Connect")))


def dropbox(company: Company) -> None:
    """Everyone browses all along, and then uses Dropbox, each at a rate of their own."""
    days = company.arrivals()
    company.add("http", company.repeated(days, 2).with_columns(url=pl.lit("http://news.example/")))
    days = days.filter(company.after)
    person = days["user"].rank("dense").to_numpy()
    visits = company.repeated(days, company.random.lognormal(1.5, 0.6, person.max() + 1)[person])
    company.add("http", visits.with_columns(url=pl.lit("https://www.dropbox.com/home")))


def new_feed(company: Company) -> None:
    company.drop(~company.after, "device", "file")


def outage(company: Company) -> None:
    company.drop(company.after & (company.start + timedelta(weeks=6) > DATE), "device", "file")


def hot_desks(company: Company) -> None:
    """Each day, everyone sits at a machine drawn at random in place of their own."""
    days = company.arrivals()
    own = days.group_by("user").agg(pl.col("pc").mode().min()).sort("user")
    days = days.filter(company.after).select("user", DAY).join(own, on="user", maintain_order="left")
    days = days.with_columns(desk=own["pc"].gather(company.random.integers(len(own), size=len(days))))
    for log, rows in company.logs.items():
        seated = rows.with_columns(DAY).join(days, on=["user", "day", "pc"], how="left")
        company.logs[log] = seated.with_columns(pc=pl.coalesce("desk", "pc")).drop("day", "desk")


def leave(company: Company) -> None:
    """Three groups, each a tenth of the staff, are away for three, six and ten weeks."""
    for weeks in (3, 6, 10):
        company.drop(
            USER.is_in(company.some(0.1)) & DATE.is_between(company.start, company.start + timedelta(weeks=weeks))
        )


def shifts(company: Company) -> None:
    """A quarter of the staff work nights for four weeks in every eight."""
    nights = (DATE - company.start).dt.total_days() // 28 % 2 == 0
    company.delay(USER.is_in(company.some(0.25)) & company.after & nights, 12)


def time_zones(company: Company) -> None:
    """A tenth of the staff move to an office seven hours to the east."""
    company.delay(USER.is_in(company.some(0.1)) & company.after, -7)


def reorganisation(company: Company) -> None:
    """Every role is renamed. A tenth of the staff move to a new one, with a new machine and daily use of drives."""
    moved = company.some(0.1)
    role = pl.when(pl.col("user_id").is_in(moved)).then(pl.lit("Field")).otherwise(pl.col("role") + " II")
    for month, rows in company.staff.items():
        company.staff[month] = rows.with_columns(role=role) if month >= f"{company.start:%Y-%m}" else rows
    theirs = USER.is_in(moved) & company.after
    pc = pl.when(theirs).then(pl.col("pc") + "-" + USER).otherwise("pc")
    company.logs = {log: rows.with_columns(pc=pc) for log, rows in company.logs.items()}
    company.add(
        "device", company.repeated(company.arrivals().filter(theirs), 2).with_columns(activity=pl.lit("Connect"))
    )


CHANGES = (unchanged, usb_token, dropbox, new_feed, outage, hot_desks, leave, shifts, time_zones, reorganisation)


def read(folder: Path, users: str) -> dict[str, pl.DataFrame]:
    files = [file for log in ("logon", "device", "file", "email", "http") if (file := folder / f"{log}.csv").exists()]
    return {
        file.stem: pl.scan_csv(file, infer_schema=False)
        .filter(USER.str.contains(users))
        .with_columns(DATE.str.to_datetime("%m/%d/%Y %H:%M:%S"))
        .collect()
        for file in files
    }


def write(company: Company, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "LDAP").mkdir(parents=True)
    for log, rows in company.logs.items():
        rows.write_csv(folder / f"{log}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    for month, rows in company.staff.items():
        rows.write_csv(folder / "LDAP" / f"{month}.csv")


def records_on(days: pl.DataFrame, logs: dict[str, pl.DataFrame]) -> dict[str, int]:
    theirs = pl.concat(rows.select(USER.str.to_lowercase(), DAY) for rows in logs.values()).join(days, ["user", "day"])
    return dict(theirs["user"].value_counts().iter_rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--users", default="", help="a pattern for the users to keep")
    parser.add_argument("--only", nargs="+", choices=[change.__name__ for change in CHANGES])
    options = parser.parse_args()
    logs = read(options.folder, options.users)
    staff = {file.stem: pl.read_csv(file, infer_schema=False) for file in (options.folder / "LDAP").glob("*.csv")}
    users = set(logs["logon"]["user"].str.to_lowercase())
    key = read_answers(options.answers, users)
    malicious = pl.DataFrame(list(key.malicious_days), ["user", "day"], orient="row").with_columns(attack=True)
    start = logs["logon"].select(DATE.mean().dt.truncate("1mo")).item()
    before = records_on(malicious, logs)
    print(f"{len(users):,} users; changes begin on {start:%Y-%m-%d}")
    print(f"{'change':16}false high  false cases  insiders  top 1%  top 0.1%  with a case  high    AUC  notes")
    for change in CHANGES:
        if options.only and change.__name__ not in options.only:
            continue
        change(company := Company(dict(logs), dict(staff), start, np.random.default_rng(0)))
        with tempfile.TemporaryDirectory() as folder:
            write(company, Path(folder))
            result = hunt(folder, top=0)
            days = result.scores().with_columns(USER.cast(pl.String).str.to_lowercase(), pl.col("day").str.to_date())
        key_days, left = malicious, records_on(malicious, company.logs)
        insiders = {user for user in key.insiders & users if left.get(user, 0) >= before.get(user, 1)}
        if change in (shifts, time_zones):
            # Nothing is lost, but a record may cross midnight.
            near = (malicious.with_columns(pl.col("day") + timedelta(days=step)) for step in (-1, 0, 1))
            crossed = pl.col("user").is_in([user for user in before if left.get(user) != before[user]])
            key_days = pl.concat([malicious, pl.concat(near).filter(crossed)]).unique()
            insiders = key.insiders & users
        days = days.join(key_days, on=["user", "day"], how="left", maintain_order="left")
        days = days.with_columns(pl.col("attack").fill_null(False), insider=USER.is_in(insiders))
        figures = insiders_caught(days, days["score"].to_numpy())
        high = {case.user.lower(): case.severity in ("high", "critical") for case in result.findings}
        false, true = ([high[user] for user in some] for some in (high.keys() - before.keys(), high.keys() & insiders))
        notes = [note for note in result.summary.warnings if not note.startswith("History is too short")]
        print(
            f"{change.__name__:16}{sum(false):10}{len(false):13}{figures['insiders']:10}{figures['caught']['1.0%']:8}"
            f"{figures['caught']['0.1%']:10}{len(true):13}{sum(true):6}{figures['user_roc_auc']:7.3f}{len(notes):7}",
            *(f"\n    {note}" for note in notes),
            flush=True,
        )


if __name__ == "__main__":
    main()
