"""Chooses the quickest way to send rows through a forest."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.simd import BYTE_LANES, CAN_PICK, LANES, PICKS_BYTES, aligned
from outwood.outliers.algorithms.forests import scoring_by_angles as by_angles
from outwood.outliers.algorithms.forests import scoring_by_digits as by_digits
from outwood.outliers.algorithms.forests.scoring import sweep, walk
from outwood.outliers.algorithms.forests.scoring_by_levels import Steps, can_reorder, descend, in_steps, steps_gain
from outwood.outliers.algorithms.forests.scoring_by_paths import follow, room_for_paths
from outwood.outliers.algorithms.forests.scoring_by_ranks import Bytes, in_bytes, sweep_bytes
from outwood.outliers.algorithms.forests.trees import MOST_LEVELS, Trees, is_dense

# Nodes a tree beyond which following paths beats evaluating every node.
LARGEST_SWEPT, LARGEST_SWEPT_PLANES = 2000, 800
# A block's columns stay in the first-level cache while every tree passes over them.
BLOCK_BYTES = 24 * 1024
# Fewer rows do not pay for laying the trees out anew.
FEWEST_FOR_BYTES, FEWEST_FOR_STEPS = (2**13, 2**13) if PICKS_BYTES else (2**15, 2**14)

Lengths = Callable[[Array], Array]


class PathLengths:
    """Sums each row's path lengths over the trees. A layout is made when enough rows first call for it, and kept."""

    def __init__(self, trees: Trees, centre: Array, factor: Array) -> None:
        self._trees = trees = Trees(*map(np.ascontiguousarray, trees))
        self._placing = np.ascontiguousarray(centre), np.ascontiguousarray(factor)
        self._width, self._terms, self._precision = len(centre), trees.columns.shape[1], trees.thresholds.dtype
        self._large = trees.sizes.mean() > (LARGEST_SWEPT_PLANES if self._terms > 1 else LARGEST_SWEPT)
        self._dense = is_dense(self._terms, self._width, self._precision) and can_reorder(trees)
        self._may_pick = (
            CAN_PICK and self._precision == np.float32 and not self._large and not (self._dense and PICKS_BYTES)
        )

    @cached_property
    def _for_planes(self) -> tuple[Steps | None, by_angles.Angles | None]:
        trees, width = self._trees, self._width
        steps = in_steps(trees, width, by_angles.ANGLE_COST) if PICKS_BYTES else in_steps(trees, width)
        angles = by_angles.in_angles(steps, width) if steps and PICKS_BYTES else None
        return steps if steps and steps_gain(trees, width, steps.step_ends[-1]) else None, angles

    @cached_property
    def _for_columns(self) -> tuple[Bytes | None, by_digits.Digits | None]:
        ranks = in_bytes(self._trees, self._width)
        return (None, by_digits.in_digits(ranks, self._width)) if ranks and PICKS_BYTES else (ranks, None)

    @cached_property
    def _in_order(self) -> bool:
        return self._terms == self._width and bool(
            (self._trees.columns == np.arange(self._width, dtype=np.int32)).all()
        )

    def for_rows(self, count: int) -> Lengths:
        """For `count` rows in all. The count never changes a sum."""
        trees, placing, width, terms, precision = self._trees, self._placing, self._width, self._terms, self._precision
        steps, angles = self._for_planes if self._may_pick and terms > 1 and count >= FEWEST_FOR_STEPS else (None, None)
        in_ranks = self._may_pick and terms == 1 and count >= FEWEST_FOR_BYTES
        ranks, digits = self._for_columns if in_ranks else (None, None)
        block, flat = LANES * max(1, BLOCK_BYTES // (LANES * width * precision.itemsize)), trees.flat()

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
            if self._large:
                walk(*given, np.empty(rows.shape, precision), trees)
            elif digits:
                by_digits.sweep_digits(*given, waiting.view(np.uint8), by_digits.room_for_digits(width), digits)
            elif ranks:
                tiles, ranked = (aligned(BYTE_LANES * width, kind) for kind in (precision, np.uint8))
                sweep_bytes(*given, tiles, waiting.view(np.uint8), ranked, ranks)
            elif steps:
                descend(
                    *given, aligned(block * width, precision), waiting, flat, terms, aligned(block, np.float32), steps
                )
            elif self._dense:
                follow(*given, room_for_paths(trees, width), trees, self._in_order)
            else:
                sweep(*given, aligned(block * width, precision), waiting, flat, terms if terms > 1 else None)
            return totals[: len(rows)]

        return lengths
