"""Each kind of processor has loops of its own, and all give the same scores."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features

from outwood.outliers.algorithms.compiled.simd import CAN_PICK, REGISTER
from outwood.outliers.algorithms.forests.isolation import Forest

pytestmark = pytest.mark.slow

HERE = set(get_host_cpu_features().split(","))
# Without a fused multiply-add a row that all but lies on a hyperplane may round to its other side, so all have one.
AVX2 = {"+fma", "+avx", "+avx2", "+popcnt"}
PATHS = {
    (False, 4): {"+fma"} & HERE,
    (True, 8): AVX2,
    (True, 16): AVX2 | {"+avx512f", "+avx512bw", "+avx512dq", "+avx512vl"},
}
SCORE = """
import pickle, sys
from outwood.outliers.algorithms.compiled.simd import CAN_PICK, REGISTER
scores = [forest.score(rows) for forest, rows in pickle.load(sys.stdin.buffer)]
pickle.dump(((CAN_PICK, REGISTER), scores), sys.stdout.buffer)
"""


def test_the_plain_avx2_and_avx512_paths_give_the_same_scores():
    smooth = np.random.default_rng(0).normal(size=(2**15 + 77, 7))
    tables = smooth, (4 * smooth).round(), np.exp(2 * smooth)
    cases = [(Forest(trees=60, level=level).fit(rows), rows) for rows in tables for level in ("classic", 0, 4, "full")]
    own = [forest.score(rows) for forest, rows in cases]
    for path, features in PATHS.items():
        # The plain path is always tried. Of the rest, those that this processor can run and did not just take.
        if path[0] and (path == (CAN_PICK, REGISTER) or not features <= HERE):
            continue
        target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ",".join(sorted(features))}
        command, given = [sys.executable, "-c", SCORE], pickle.dumps(cases)
        done = subprocess.run(command, input=given, stdout=subprocess.PIPE, env=os.environ | target, check=True)
        taken, scores = pickle.loads(done.stdout)
        assert taken == path
        assert np.array_equal(scores, own), path
