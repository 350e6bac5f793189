"""Outwood beside Zircolite, on the same files.

    python benchmarks/zircolite.py COPY --python PYTHON [--corpus CORPUS] [--quiet LOG...]

COPY is a copy of wagga40/Zircolite, and PYTHON has its requirements. Each of its sets of rules is run by itself.

First each tool reads a generated fleet's week, which is innocent, and is timed. Then it reads the innocent LOGs.
Last, it reads each attack of the CORPUS, and finds one if it says something of medium or more about an attacked
machine. The publishers cleared each log before they began, so that counts for neither.

An analyst who reads the most severe first meets some of the fleet's alerts before an attack's first. A rule judges each
event by itself, so Zircolite's count follows from the two runs. `processes.py` gives Outwood's, as a place.
"""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

import polars as pl
from long_tail import with_long_tail
from samples import outcome

from outwood.demo.fleet import Fleet
from outwood.findings.record import MEDIUM

RULES = {"default": "rules/rules_windows_generic.json", "high Sysmon": "rules/rules_windows_sysmon_high.json"}
LEVELS, CLEARINGS = {"medium": 1, "high": 2, "critical": 3}, ("104", "1102")


def timed(command, **options):
    """What it printed, and its processor seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, capture_output=True, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def alerts(options, rules, log):
    """The level and machine of each event that a serious rule matched, once for each rule; and the time taken."""
    with tempfile.TemporaryDirectory() as scratch:
        told = Path(scratch, "alerts.json")
        command = [options.python, "zircolite.py", "-q", "-l", Path(scratch, "log"), "-e", log, "-o", told, "-r", rules]
        _, seconds = timed(command + ["--xml-input"] * log.is_dir(), cwd=options.copy)
        if not told.exists():
            print(f"Zircolite did not read {log}", file=sys.stderr)
            return [], seconds
        return [
            (LEVELS[rule["rule_level"]], str(event.get("Computer") or event.get("Hostname")).partition(".")[0].lower())
            for rule in json.loads(told.read_text() or "[]")
            if rule["rule_level"] in LEVELS
            for event in rule["matches"]
            if str(event.get("EventID")) not in CLEARINGS
        ], seconds


def on_innocent_logs(options, logs):
    """Returns the levels of each set's alerts."""
    printed, seconds = timed([sys.executable, "-m", "outwood", "hunt", logs, "--format", "json"])
    counts = json.loads(printed)["summary"]["by_severity"]
    print(f"  Outwood: {', '.join(f'{counts[level]} {level}' for level in LEVELS)}, in {seconds:.1f} s", flush=True)
    levels = {}
    for name, rules in RULES.items():
        raised, seconds = alerts(options, rules, logs)
        levels[name] = counts = Counter(level for level, _ in raised)
        told = ", ".join(f"{counts[number]} {level}" for level, number in LEVELS.items())
        print(f"  Zircolite, {name}: {told}, in {seconds:.1f} s", flush=True)
    return levels


def write_fleet(path, machines):
    """Rules name a channel and a program's original name, which the fleet leaves out."""
    events = with_long_tail(Fleet([f"pc{n}" for n in range(machines)], days=7).ordinary_life()).events()
    original = pl.when(EventID=1).then(pl.col("Image").str.extract(r"([^\\]+)$"))
    events.with_columns(Channel=pl.col("SourceName") + "/Operational", OriginalFileName=original).write_ndjson(path)
    return len(events)


def read_before(true, innocent):
    """Within a level, the order is by chance."""
    best = max(true)
    return sum(count for level, count in innocent.items() if level > best) + innocent[best] / (true.count(best) + 1)


def on_attacks(options, innocent):
    answers = json.loads((options.corpus / "answers.json").read_text())
    attacks, ours, ahead = {name: each for name, each in answers.items() if each["about"]}, 0, {n: [] for n in RULES}
    for name, answer in attacks.items():
        folder, attacked = options.corpus / name, {each.lower() for each in answer["about"]}
        ours += (found := outcome(folder, answer).level >= MEDIUM)
        print(f"  {name[:50]:52}Outwood {found:d}", end="")
        for title, rules in RULES.items():
            raised = [each for log in sorted(folder.iterdir()) for each in alerts(options, rules, log)[0]]
            # Some logs name no machine.
            if true := [level for level, machine in raised if machine in attacked | {"none"}]:
                ahead[title].append(read_before(true, innocent[title]))
            print(f"  {title} {len(true):3}", end="")
        print(flush=True)
    print(f"  Outwood finds {ours} of {len(attacks)}")
    for title, counts in ahead.items():
        print(f"  Zircolite, {title}: {len(counts)}, after a median of {median(counts or [0]):.0f} innocent alerts")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("copy", type=lambda path: Path(path).resolve())
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--quiet", nargs="+", type=Path, default=[], help="Windows events as XML, compressed by gzip")
    parser.add_argument("--machines", type=int, default=25)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(f"A fleet's {write_fleet(log := Path(folder, 'sysmon.json'), options.machines):,} events")
        innocent = on_innocent_logs(options, log)
    if options.quiet:
        print("Innocent logs")
        with tempfile.TemporaryDirectory() as folder:
            for number, log in enumerate(options.quiet):
                Path(folder, f"{number}.xml").write_bytes(gzip.decompress(log.read_bytes()))
            on_innocent_logs(options, Path(folder))
    if options.corpus:
        print("Attacks")
        on_attacks(options, innocent)


if __name__ == "__main__":
    main()
