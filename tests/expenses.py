"""A table of expense claims, with a few odd amounts and odd pairings and a tenth of the cells missing."""

import numpy as np
import pandas as pd

TEAMS = np.array(["sales", "research", "legal", "plant", "support", "finance"])


def expenses(seed=0, rows=5000, kinds=12, stray=0.0, noise=0, factor=20):
    """The table, and each row's fault: "amount", "pairing" or "". No cell that shows a fault is missing."""
    random = np.random.default_rng(seed)
    usual, owners = np.geomspace(8, 2000, kinds), random.permutation(kinds) % len(TEAMS)
    weights = random.uniform(1, 4, kinds)
    kind = random.choice(kinds, rows, p=weights / weights.sum())
    fault = random.choice(["", "amount", "pairing"], rows, p=[0.98, 0.01, 0.01])
    # Each kind of expense belongs to two teams. A few innocent rows stray to two more.
    step = random.integers(2, size=rows) + 2 * (random.random(rows) < stray)
    team = (owners[kind] + np.where(fault == "pairing", random.integers(4, 6, rows), step)) % len(TEAMS)
    amount = usual[kind] * random.lognormal(0, 0.35, rows) * np.where(fault == "amount", factor, 1)
    hours = random.integers(50, size=rows) * 168 + random.integers(5, size=rows) * 24 + random.uniform(8, 18, rows)
    table = pd.DataFrame(
        {
            "team": TEAMS[team],
            "kind": pd.Categorical([f"kind {each}" for each in kind]),
            "amount": amount.round(2),
            "nights": random.poisson(1.5, rows),
            "receipt": pd.array(random.random(rows) < 0.8, "boolean"),
            "filed": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
            "id": [f"E{seed}-{row:06}" for row in range(rows)],
        }
    )
    for each in range(noise):
        table[f"noise {each}"] = random.choice(list("abcde"), rows) if each % 2 else random.normal(size=rows)
    missing = pd.DataFrame(random.random(table.shape) < 0.1, columns=table.columns)
    missing.loc[fault == "amount", ["kind", "amount"]] = False
    missing.loc[fault == "pairing", ["kind", "team"]] = False
    return table.mask(missing), fault
