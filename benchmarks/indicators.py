"""What a million indicators add to a hunt: python benchmarks/indicators.py LOGS [ROUNDS]"""

import random
import sys
import tempfile
from pathlib import Path

from measure import OUTWOOD, race

EACH = 250_000
bits = random.Random(0).getrandbits
lines = [
    *(f"{240 + bits(3)}.{bits(8)}.{bits(8)}.{bits(8)}" + "/28" * (n % 10 == 0) for n in range(EACH)),
    *(f"d{bits(48):x}.example" for _ in range(EACH)),
    *(f"hxxp://u{bits(40):x}[.]example/{bits(32):x}.bin" for _ in range(EACH)),
    *(f"{bits(256):064x}" for _ in range(EACH)),
]

with tempfile.TemporaryDirectory() as folder:
    feed, hunt = Path(folder, "feed.txt"), [*OUTWOOD, "hunt", sys.argv[1]]
    feed.write_text("\n".join(lines))
    costs = race({"without": hunt, "with": [*hunt, "--intel", feed]}, *map(int, sys.argv[2:]))

for name, cost in costs.items():
    print(f"{name:8}{cost.seconds:6.2f} s {cost.gibibytes:6.2f} GiB")
print(f"{len(lines):,} indicators add {costs['with'].seconds - costs['without'].seconds:.1f} s.")
