"""A hunt of activity logs, on this machine."""

from threading import Thread

import polars as pl
from msgspec.structs import replace

from outwood.detectors.forest import load_kernels
from outwood.engines.prefetch import prefetched
from outwood.engines.job import NOTHING_IN_PERIOD, Hunt, Job
from outwood.engines.people_copies import EventCopies, event_keys
from outwood.engines.people_records import PeopleRecords
from outwood.engines.spark.reading import tally_on_spark
from outwood.errors import InputError
from outwood.views.people.acts import ACTS
from outwood.views.people.standing import FEWEST_DAYS, History, roles_on_the_day
from outwood.views.people.days import DayCounter, UserDays
from outwood.views.baseline import Habits
from outwood.detections.insider_case import CaseWriter
from outwood.views.people.grading import fit_days, open_cases
from outwood.sources.cert import ActivityReader
from outwood.settings import several

# So few people may really be the first to appear in a log.
MOST_PIONEERS = 3


def _tally_here(job: Job, reader: ActivityReader, counter: DayCounter, until: int) -> None:
    logs = reader.read_files(job.logs) if isinstance(job.logs, list) else reader.read_frame(job.logs)
    copies = EventCopies()
    for place, (file, log, events) in enumerate(prefetched((reader.files, *each) for each in logs)):
        if place == 1:
            Thread(target=load_kernels).start()
        events = events.filter(pl.col("time") < until)
        copies.add(log, counter.add(log, events, reader.directory["email"]).hstack(event_keys(events, file)))
    for log, events in copies.found():
        counter.take_back(log, events)


def count_days(job: Job) -> tuple[ActivityReader, UserDays, History]:
    _, until = job.period(job.settings.timezone)
    reader, counter, past = ActivityReader(job.settings, job.reading()), DayCounter(job.settings), job.normal(Habits)
    if past:
        reader.directory, counter.mail_domains = (
            past.directory,
            None if job.settings.mail_domains else past.mail_domains,
        )
    (tally_on_spark if job.engine == "spark" else _tally_here)(job, reader, counter, until)
    job.progress("Counting", 0, 0)
    user_days = counter.settle(past.counts, past.machine_use) if past else counter.settle()
    if not user_days.counts["fresh"].any():
        raise InputError(NOTHING_IN_PERIOD)
    if past:
        _check_same_logs(user_days, past)
    staff = reader.directory.with_columns(user_days.people.column(reader.directory["user"]))
    return reader, user_days, History.of(user_days.counts, roles_on_the_day(user_days.counts, staff))


def _check_same_logs(user_days: UserDays, past: Habits) -> None:
    """Against a baseline that never saw a log, everyone's habits in it would look new."""
    unseen = [
        log
        for log, tally in sorted(user_days.tallies.items())
        if tally["user"].n_unique() > MOST_PIONEERS
        and not any(past.counts[act.name].sum() for act in ACTS if act.log == log)
    ]
    if unseen:
        raise InputError(
            f"The baseline holds no {' or '.join(unseen)} events, so all of them would look new;"
            " learn from the same logs that you hunt, or leave these out."
        )


def hunt_people(job: Job) -> Hunt:
    zone = job.settings.timezone
    reader, user_days, history = count_days(job)
    # Days before --since are not reported, but they are still each person's past.
    reported = pl.col("fresh") & (pl.col("last") >= job.period(zone)[0])
    days = user_days.counts.with_columns(judged=history.judged).filter(reported)
    if days.is_empty():
        raise InputError(NOTHING_IN_PERIOD)

    job.progress("Scoring", 0, 0)
    signals = history.signals()
    normal_days = signals[~user_days.counts["fresh"].to_numpy()] if job.baseline else signals
    rules = [replace(rule, user=tuple(map(user_days.people, several(rule.user)))) for rule in job.settings.allow]
    book = open_cases(history, signals, fit_days(normal_days, job.spec, job.seed), reported, rules)
    leavers = {user_days.people(user).lower(): last_day for user, last_day in job.leavers.items()}
    findings = list(CaseWriter(book, user_days, leavers, zone, job.mask).findings(job.top))
    warnings = []
    if unjudged := len(days) - int(days["judged"].sum()):
        warnings.append(
            f"History is too short to judge {unjudged:,} of {len(days):,} user-days: at the start of the logs, a person"
            f" needs about {2 * FEWEST_DAYS} active days."
        )
    nothing_judged = warnings[0] if unjudged == len(days) else None
    if "file" in reader.rows and not user_days.tallies["file"]["to_media"].any():
        warnings.append("No file event counts as a copy to removable media; expected an activity such as Copy.")
    if "email" in reader.rows and not user_days.mail_domains:
        warnings.append("Outside recipients are not checked; set mail_domains in the --config file.")

    records = int(days["events"].sum())
    summary = job.summary(
        reader, records, days, book.order, book.allowed, warnings, user_days.duplicates, user_days.days, zone
    )
    return Hunt(
        findings,
        replace(summary, unjudged=nothing_judged),
        PeopleRecords(
            book,
            job,
            user_days.people,
            Habits(
                user_days.counts.drop("fresh"), user_days.machine_use, reader.directory.unique(), user_days.mail_domains
            ),
        ),
    )
