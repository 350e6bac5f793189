"""All that a user calls, each beside a peer, worst first: python benchmarks/everything.py [sources|commands|estimators]

A source's hunt stands beside polars parsing the same file, and a command beside a plain hunt of the same logs. Each is
timed once, as a whole process, on a small input and on a large one.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import made_logs
from measure import OUTWOOD, python, run

Row = tuple[str, float, str, float]
LINES, HOSTS, DAYS, INDICATORS = (1_000, 300_000), (40, 400), 3, 100_000
COMPANY = "import sys, pathlib; from outwood.demo.company import company\n"
COMPANY += f"company(hosts=int(sys.argv[1]), days={DAYS}).write(pathlib.Path(sys.argv[2]))"
FIRST_HOST = "import sys, outwood; print(next(f.source for f in outwood.hunt(sys.argv[1]).findings if f.source))"


def sources(folder: Path) -> Iterator[Row]:
    for name, form in made_logs.FORMS.items():
        for lines in LINES:
            log = made_logs.write(form, lines, folder / "made.log")
            ours, peer = run([*OUTWOOD, "hunt", log]), run(python(made_logs.parsing(form), log))
            yield f"{name}, {lines:,} records", ours.seconds, "polars' parse", peer.seconds


def until_served(logs: Path) -> float:
    start = time.perf_counter()
    with subprocess.Popen([*OUTWOOD, "review", logs], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        assert server.stdout.readline().startswith(b"Open")
        seconds = time.perf_counter() - start
        server.terminate()
    return seconds


def commands(folder: Path) -> Iterator[Row]:
    (feed := folder / "feed.txt").write_text("".join(f"d{number}.example\n" for number in range(INDICATORS)))
    for hosts in HOSTS:
        logs, converted, baseline = (folder / f"{name}-{hosts}" for name in ("logs", "converted", "baseline"))
        run(python(COMPANY, str(hosts), logs))
        host = subprocess.check_output(python(FIRST_HOST, logs), text=True).strip()
        grouping = "SELECT destination, count(*) FROM flow GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
        works = {
            "learn": ["learn", logs, "-o", baseline],
            "hunt --baseline": ["hunt", logs, "--baseline", baseline],
            "hunt --report": ["hunt", logs, "--report", folder / "report.html"],
            "hunt --intel": ["hunt", logs, "--intel", feed],
            "hunt --lead": ["hunt", logs, "--lead", host],
            "show": ["show", host, logs],
            "query": ["query", grouping, logs],
            "convert": ["convert", logs, "-o", converted],
            "hunt, converted": ["hunt", converted],
            "show, converted": ["show", host, converted],
            "query, converted": ["query", grouping, converted],
        }
        plain = run([*OUTWOOD, "hunt", logs]).seconds
        for name, arguments in works.items():
            yield f"{name}, {hosts} hosts", run([*OUTWOOD, *arguments]).seconds, "a hunt", plain
        yield f"review, {hosts} hosts", until_served(logs), "a hunt", plain


def estimators(folder: Path) -> Iterator[Row]:
    from estimators import rows

    return rows()


PARTS = {each.__name__: each for each in (sources, commands, estimators)}

with tempfile.TemporaryDirectory() as temporary:
    measured = [row for part in sys.argv[1:] or PARTS for row in PARTS[part](Path(temporary))]
for work, seconds, peer, theirs in sorted(measured, key=lambda row: row[3] / row[1]):
    print(f"{work:44}{seconds:8.3f} s {seconds / theirs:7.2f} times {peer}")
