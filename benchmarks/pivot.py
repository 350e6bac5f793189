"""How long a pivot in `outwood review` takes, page included: python benchmarks/pivot.py [CONNECTIONS]"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from outwood import hunt
from outwood.demo.company import company
from outwood.review.app import review_app

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000
# About what one generated host makes in these days.
DAYS, CONNECTIONS_A_HOST, ROUNDS = 3, 850, 3

with tempfile.TemporaryDirectory() as folder:
    company(hosts=ROWS // CONNECTIONS_A_HOST, days=DAYS).write(Path(folder))
    result = hunt(folder, top=0)

start = time.perf_counter()
client = review_app(result, "token").test_client()
print(f"{result.summary.rows_by_log['conn']:,} connections; indexed and drawn in {time.perf_counter() - start:.1f} s")

subjects = {
    "a host": next(each.source for each in result.findings if each.source),
    "a name": next(each.domains[0] for each in result.findings if each.domains),
    "nearly every name": "example",
    "every record": "0.0.0.0/0",
}
for label, what in subjects.items():
    seconds, processor = [], time.process_time()
    for _ in range(ROUNDS):
        start = time.perf_counter()
        answer = client.get("/token/show", query_string={"what": what})
        seconds.append(time.perf_counter() - start)
        assert answer.status_code == 200, answer.text
    work = (time.process_time() - processor) / ROUNDS
    print(f"{label:20}median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s, processor {work:.2f} s")
