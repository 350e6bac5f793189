"""Chooses the quickest way to send rows through a forest."""

from collections.abc import Callable

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.simd import BYTE_LANES, CAN_PICK, LANES, PICKS_BYTES, aligned
from outwood.outliers.algorithms.forests import scoring_by_angles as by_angles
from outwood.outliers.algorithms.forests import scoring_by_digits as by_digits
from outwood.outliers.algorithms.forests.scoring import sweep, walk
from outwood.outliers.algorithms.forests.scoring_by_levels import can_reorder, descend, in_steps, steps_gain
from outwood.outliers.algorithms.forests.scoring_by_paths import follow, room_for_paths
from outwood.outliers.algorithms.forests.scoring_by_ranks import in_bytes, sweep_bytes
from outwood.outliers.algorithms.forests.trees import MOST_LEVELS, Trees, is_dense

# Nodes a tree beyond which following paths beats evaluating every node.
LARGEST_SWEPT, LARGEST_SWEPT_PLANES = 2000, 800
# A block's columns stay in the first-level cache while every tree passes over them.
BLOCK_BYTES = 24 * 1024
# Fewer rows do not pay for laying the trees out anew.
FEWEST_FOR_BYTES, FEWEST_FOR_STEPS = (2**13, 2**13) if PICKS_BYTES else (2**15, 2**14)

Lengths = Callable[[Array], Array]


def path_lengths(trees: Trees, centre: Array, factor: Array, count: int) -> Lengths:
    """What sums each row's path lengths over the trees, for `count` rows in all. The count never changes a sum."""
    trees, placing = Trees(*map(np.ascontiguousarray, trees)), [*map(np.ascontiguousarray, (centre, factor))]
    width, terms, precision, flat = len(centre), trees.columns.shape[1], trees.thresholds.dtype, trees.flat()
    large = trees.sizes.mean() > (LARGEST_SWEPT_PLANES if terms > 1 else LARGEST_SWEPT)
    dense = is_dense(terms, width, precision) and can_reorder(trees)
    may_pick = CAN_PICK and precision == np.float32 and not large and not (dense and PICKS_BYTES)
    steps = angles = ranks = digits = None
    if may_pick and terms > 1 and count >= FEWEST_FOR_STEPS:
        steps = in_steps(trees, width, by_angles.ANGLE_COST) if PICKS_BYTES else in_steps(trees, width)
        angles = by_angles.in_angles(steps, width) if steps and PICKS_BYTES else None
        steps = steps if steps and steps_gain(trees, width, steps.step_ends[-1]) else None
    if may_pick and terms == 1 and count >= FEWEST_FOR_BYTES:
        ranks = in_bytes(trees, width)
        if ranks and PICKS_BYTES:
            digits, ranks = by_digits.in_digits(ranks, width), None
    block = LANES * max(1, BLOCK_BYTES // (LANES * width * precision.itemsize))

    def lengths(rows: Array) -> Array:
        nonlocal angles
        totals, waiting = (
            aligned(len(rows) + max(block, by_digits.BLOCK), float),
            aligned(MOST_LEVELS * LANES, np.float32),
        )
        done = 0
        if layout := angles:
            room = by_angles.room_for_angles(width)
            done = by_angles.descend_by_angles(rows, *placing, totals, waiting, flat, terms, room, layout)
            if done == len(rows):
                return totals[:done]
            angles = None
        given = (rows[done:], *placing, totals[done:])
        if large:
            walk(*given, np.empty(rows.shape, precision), trees)
        elif digits:
            by_digits.sweep_digits(*given, waiting.view(np.uint8), by_digits.room_for_digits(width), digits)
        elif ranks:
            tiles, ranked = (aligned(BYTE_LANES * width, kind) for kind in (precision, np.uint8))
            sweep_bytes(*given, tiles, waiting.view(np.uint8), ranked, ranks)
        elif steps:
            descend(*given, aligned(block * width, precision), waiting, flat, terms, aligned(block, np.float32), steps)
        elif dense:
            follow(*given, room_for_paths(trees, width), trees)
        else:
            sweep(*given, aligned(block * width, precision), waiting, flat, terms if terms > 1 else None)
        return totals[: len(rows)]

    return lengths
