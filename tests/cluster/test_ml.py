"""The PySpark ML estimator, and `evaluate` on executors."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyspark.errors import PythonException
from pyspark.ml import Pipeline
from pyspark.ml.feature import VectorAssembler
from small_network import Network

from outwood import InputError, Settings
from outwood.engines.job import Job
from outwood.evaluation.trials import Plan, evaluate
from outwood.logs.formats.files import find_files
from outwood.outliers.algorithms.forests.isolation import Forest
from outwood.spark import ExtendedIsolationForest, ExtendedIsolationForestModel
from outwood.spark.packing import pack, unpack
from outwood.spark.rows import fit_sample

POINTS = np.r_[np.random.default_rng(0).normal(size=(1980, 3)), np.random.default_rng(1).normal(9, 2, (20, 3))]
LOAD = """
import json, sys
from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import SparkSession
from outwood.spark import ExtendedIsolationForestModel

spark, folder = SparkSession.builder.getOrCreate(), sys.argv[1]
rows = spark.createDataFrame(json.loads(sys.argv[2]), "x double, y double, z double")
whole, alone = PipelineModel.load(folder + "/whole"), ExtendedIsolationForestModel.load(folder + "/alone")
both = whole.transform(rows), alone.transform(whole.stages[0].transform(rows))
trees = Pipeline.load(folder + "/unfitted").getStages()[1].getOrDefault("numTrees")
print(json.dumps([trees, *(each.select("anomalyScore", "prediction").collect() for each in both)]))
"""


def arrays(spark, rows):
    return spark.createDataFrame(pa.table({"features": pa.array(list(rows), pa.list_(pa.float64()))}))


def test_the_manual_builds_a_forest_and_gives_every_default():
    page = (Path(__file__).parents[2] / "docs/cluster.md").read_text()
    code, names = page.split("```python")[1].split("```")[0], {}
    # Fitting, saving and loading are slow, and the next test does them.
    compile(code, "cluster.md", "exec")
    exec(code.partition("spark = ")[0], names)
    assert eval(re.search(r"ExtendedIsolationForest\(.*?\)", code)[0], names).getOrDefault("contamination") == 0.01
    told = {
        name.strip("`"): default.strip("`").replace(",", "").lower()
        for params, defaults in re.findall(r"(?m)^\| (`.*?) \| (.*?) \|", page)
        for name, default in zip(params.split(", "), defaults.split(", "), strict=True)
    }
    real = ExtendedIsolationForest().extractParamMap()
    assert told == {param.name: str(value).removesuffix(".0").lower() for param, value in real.items()}


def test_a_pipeline_flags_outliers_and_loads_in_a_fresh_session(spark, upload, tmp_path):
    table = spark.createDataFrame(pa.table({"n": range(len(POINTS)), **dict(zip("xyz", POINTS.T, strict=True))}))
    forest = ExtendedIsolationForest(numTrees=60, contamination=0.01)
    pipeline = Pipeline(stages=[VectorAssembler(inputCols=list("xyz"), outputCol="features"), forest])
    model = pipeline.fit(table)
    scored = model.transform(table).select("n", "anomalyScore", "prediction").toPandas().sort_values("n")
    assert list(scored["n"][scored["prediction"] == 1]) == list(range(1980, 2000))
    assert np.array_equal(scored["anomalyScore"], model.stages[1].forest.score(POINTS))

    folder = upload(tmp_path)
    for name, stage in {"whole": model, "alone": model.stages[1], "unfitted": pipeline}.items():
        stage.save(f"{folder}/{name}")
    command = [sys.executable, "-c", LOAD, folder, json.dumps(POINTS[1900:].tolist())]
    fresh = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYSPARK_PYTHON": sys.executable})
    assert fresh.returncode == 0, fresh.stderr
    expected = scored[["anomalyScore", "prediction"]][1900:].to_numpy().tolist()
    assert json.loads(fresh.stdout) == [60, expected, expected]


def test_by_default_clean_rows_pass_and_a_far_one_does_not(spark):
    diagonal = np.random.default_rng(0).uniform(size=(2000, 1)) * np.ones(3)
    table = arrays(spark, np.r_[diagonal, [[8, -8, 8]]])
    flags = ExtendedIsolationForest().fit(table).transform(table).toPandas()["prediction"]
    assert flags.iloc[-1] == 1 and flags.mean() <= 0.02


def test_the_sample_ignores_partitioning_and_keeps_the_share_of_copies(spark):
    rows = np.r_[POINTS, np.zeros((6000, 3))]
    one = fit_sample(arrays(spark, rows).coalesce(1), "features", 400, seed=0)
    other = fit_sample(arrays(spark, rows[::-1]).repartition(5), "features", 400, seed=0)
    assert np.array_equal(one, other)
    assert (~one.any(axis=1)).sum() == 300 and 360 < len(one) < 440


def test_bad_features_and_parameters_are_refused(spark):
    good = arrays(spark, POINTS[:50])
    with pytest.raises(InputError, match="numTrees is 0"):
        ExtendedIsolationForest(numTrees=0).fit(good)
    with pytest.raises(InputError, match="no features column 'other'"):
        ExtendedIsolationForest(featuresCol="other").fit(good)
    with pytest.raises(InputError, match="NaN"):
        ExtendedIsolationForest().fit(arrays(spark, [[1.0, 2.0], [np.nan, 1.0]]))
    with pytest.raises(PythonException, match="expected 3 in each"):
        ExtendedIsolationForestModel(Forest().fit(POINTS)).transform(arrays(spark, [[1.0, 2.0]])).collect()


@pytest.mark.parametrize(
    "part, damage",
    [
        ("columns", lambda columns: columns + 1),
        ("columns", lambda columns: columns - 1),
        ("children", lambda children: children * 2),
        ("children", lambda children: -children),
        ("children", np.zeros_like),
        ("sizes", lambda sizes: sizes[::-1]),
        ("weights", lambda weights: weights[:-1]),
        ("thresholds", lambda thresholds: thresholds.astype(object)),
        ("factor", lambda factor: factor[:1]),
    ],
)
def test_a_damaged_forest_never_reaches_the_kernels(part, damage):
    saved = dict(np.load(io.BytesIO(pack(Forest(trees=20).fit(POINTS)))))
    np.savez(damaged := io.BytesIO(), **saved | {part: damage(saved[part])})
    with pytest.raises(InputError, match="damaged"):
        unpack(damaged.getvalue(), "The model")


@pytest.mark.parametrize("rows", [POINTS, POINTS[:2], np.ones((9, 2)), POINTS * 1e100], ids=range(4))
@pytest.mark.parametrize("level", [0, "full"])
def test_every_sound_forest_is_accepted(rows, level):
    forest = Forest(trees=20, level=level).fit(rows)
    assert np.array_equal(unpack(pack(forest), "The model").score(rows), forest.score(rows))


def test_evaluate_gives_the_local_figures(spark, upload, cli, tmp_path):
    network = Network(hosts=2).ordinary_life()
    network.scan("10.0.9.9", "10.0.0.7", ports=300)
    network.connections().with_columns(label=pl.col("id.orig_h") == "10.0.9.9").write_csv(log := tmp_path / "conn.csv")
    plan = Plan(features=["binned"], detectors=["eif:level=0,trees=50", "serial"], fit_on_benign=True, repeats=1)
    spark.sparkContext.setJobGroup("evaluate", "")
    on_spark = evaluate(Job(find_files([upload(log)]), Settings(), engine="spark"), plan)
    assert spark.sparkContext.statusTracker().getJobIdsForGroup("evaluate")
    records = [on_spark.record, evaluate(Job(find_files([log]), Settings()), plan).record]
    for result in (each for record in records for each in record["results"]):
        del result["seconds"]
    assert records[0] == records[1]
    refused = cli("evaluate", log, "--engine", "spark", "--features", "behaviour")
    assert refused.code == 2 and "only --features binned" in refused.err
