"""Which rows train, and which are judged."""

from dataclasses import dataclass

import numpy as np

from outwood.errors import InputError


@dataclass(frozen=True)
class Split:
    training: np.ndarray
    judged: np.ndarray

    @property
    def held_out(self) -> bool:
        return self.training is not self.judged


def split(
    attack: np.ndarray, groups: np.ndarray, attack_share: float | None, test_share: float | None, seed: int
) -> Split:
    """With a test share, only benign rows train. The rows of one group, such as a `uid`, stay on one side."""
    random = np.random.default_rng(seed)
    judged = np.ones(len(attack), bool)
    if test_share is not None:
        chance = random.random(groups.max() + 1)
        chance[groups[attack]] = -1
        # However many the attacks are, half of the test share is left for benign rows.
        benign = np.sort(chance[groups[~attack]])
        wanted = (
            test_share * len(benign)
            if attack_share
            else max(test_share * len(attack) - attack.sum(), test_share * len(benign) / 2)
        )
        judged = chance[groups] <= benign[max(round(wanted), 1) - 1]
        if judged.all():
            raise InputError(f"With {len(benign):,} benign rows, none is left to train on.")
    rows = np.flatnonzero(judged)
    if attack_share is not None:
        attacks, others = rows[attack[rows]], rows[~attack[rows]]
        odds = attack_share / (1 - attack_share)
        sizes = (
            min(len(attacks), max(1, round(len(others) * odds))),
            min(len(others), max(1, round(len(attacks) / odds))),
        )
        rows = np.sort(
            np.r_[random.choice(attacks, sizes[0], replace=False), random.choice(others, sizes[1], replace=False)]
        )
    return Split(rows if test_share is None else np.flatnonzero(~judged), rows)


def choosing_half(groups: np.ndarray, attack: np.ndarray, seed: int) -> np.ndarray:
    """Half of each class's groups, for choosing a winner that is then judged on the rest."""
    chosen = np.zeros(groups.max() + 1, bool)
    for side in (~attack, attack):
        members = np.random.default_rng([seed, 1]).permutation(np.unique(groups[side]))
        chosen[members] = np.arange(len(members)) % 2 == 0
    return chosen[groups]
