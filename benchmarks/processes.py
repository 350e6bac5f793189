"""Plants real attacks in a generated fleet's week, one at a time: python benchmarks/processes.py CORPUS

`lay_out.py` makes the CORPUS from a batch. Each sample's process events move to the fleet's fifth day, and those of its
attacked machines to one of the fleet's own. The table gives the place of the first tree that holds any of those.

The fleet has a long tail of rare and innocent programs, and the corpus's benign samples join it. The other rankers have
no detector: `summed` adds up the detector's own columns, `doubted signs` only the signs, and both keep the doubts.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from long_tail import with_long_tail

from outwood import InputError, hunt
from outwood.analysis.detections.processes import EVIDENCE, MOST_TOLD_APART
from outwood.analysis.views.processes.trees import GRADES
from outwood.analysis.views.processes.view import PROCESSES
from outwood.common.hashing import stable_hash
from outwood.common.units import DAY, HOUR, MICROSECONDS
from outwood.demo.fleet import Fleet
from outwood.demo.traffic import START
from outwood.extend import PROCESS

FIRST, VICTIM, FIELDS = 10, "pc0", list(PROCESS.fields)
PLANTED_AT = int(START + 4 * DAY + 19 * HOUR) * MICROSECONDS
MAPPED = {"kind": "process", "fields": {name: name for name in FIELDS}}
SETTINGS = {"sources": [{"name": "events", "telltales": ["machine", "act", "program"], "events": [MAPPED]}]}


def events_of(logs):
    try:
        return pl.concat([PROCESS.empty(), *hunt(logs).gather(PROCESS, lambda rows: rows)], how="diagonal").select(
            FIELDS
        )
    except InputError:
        return PROCESS.empty().select(FIELDS)


def planted(events, attacked):
    is_victim = pl.col("machine").is_in([each.lower() for each in attacked])
    return events.with_columns(
        ts=PLANTED_AT + (pl.col("ts") - pl.min("ts")) % (4 * HOUR * MICROSECONDS),
        machine=pl.when(is_victim).then(pl.lit(VICTIM)).otherwise("machine"),
    )


def behaviours_of(events):
    """All of them, each with the `rank` of its finding, if it has one."""
    ranking = hunt(events, config=SETTINGS, keep_records=False).ranking
    [judged] = [each for each in ranking.views if each.behaviours.view == PROCESSES]
    table = pl.concat(judged.behaviours.held.gather(lambda tables: tables[PROCESSES.name]))
    ranks = judged.found.join(ranking.order, on="finding").select(*PROCESSES.key, "rank")
    return table.join(ranks, on=PROCESSES.key, how="left", nulls_equal=True)


def places(table):
    """Ties fall by chance."""
    is_planted = (
        (pl.col("source") == VICTIM)
        & (pl.col("first") >= PLANTED_AT)
        & (pl.col("last") < PLANTED_AT + 5 * HOUR * MICROSECONDS)
    )
    left = np.prod([*EVIDENCE.shares_left(table).values()], axis=0)
    # As in Outwood, what several machines do takes one place.
    told_as = pl.when(pl.col("with_template") <= MOST_TOLD_APART).then(pl.concat_str("source", "tree"))
    table = table.with_columns(
        planted=is_planted, points=EVIDENCE.points(table), left=left, told_as=told_as.otherwise("template")
    )
    merits = {
        "summed": pl.col("points"),
        "doubted signs": pl.sum_horizontal(GRADES) * pl.col("left"),
        "signs alone": pl.sum_horizontal(GRADES),
        "plain rarity": 1 / (pl.col("with_program") * pl.col("with_pair") * pl.col("with_template")),
    }
    found = {"Outwood": table.filter("planted")["rank"].min()}
    for name, merit in merits.items():
        own = table.with_columns(merit=merit).filter(pl.col("merit") > 0)
        trees = own.group_by("told_as").agg(pl.max("merit"), pl.any("planted"))
        ordered = trees.sort("merit", stable_hash("told_as"), descending=True).with_row_index("place", 1)
        found[name] = ordered.filter("planted")["place"].min()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--machines", type=int, default=100)
    options = parser.parse_args()
    answers, machines = json.loads((options.corpus / "answers.json").read_text()), range(options.machines)
    with tempfile.TemporaryDirectory() as folder:
        with_long_tail(Fleet([f"pc{n}" for n in machines], days=7).ordinary_life()).write(Path(folder, "sysmon.json"))
        benign = [planted(events_of(options.corpus / name), []) for name in answers if not answers[name]["about"]]
        fleet = pl.concat([events_of(folder), *benign])
    alone = hunt(fleet, config=SETTINGS, keep_records=False).summary.by_severity
    print(f"{len(fleet):,} events alone give", ", ".join(f"{count} {level}" for level, count in alone.items()))
    rows = []
    for name, answer in ((name, each) for name, each in answers.items() if each["about"]):
        attack = planted(events_of(options.corpus / name), answer["about"])
        rows.append(places(behaviours_of(pl.concat([fleet, attack]))))
        print(f"{name[:50]:52}", *(f"{place or '-':>6}" for place in rows[-1].values()), flush=True)
    for method in rows[0]:
        early = sum(row[method] is not None and row[method] <= FIRST for row in rows)
        print(f"{method}: {early} of {len(rows)} among the first {FIRST}")


if __name__ == "__main__":
    main()
