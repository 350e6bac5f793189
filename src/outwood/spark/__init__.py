"""The extended isolation forest as a PySpark ML estimator. It needs the `spark` extra."""

from outwood.spark.forest import ExtendedIsolationForest, ExtendedIsolationForestModel

__all__ = ["ExtendedIsolationForest", "ExtendedIsolationForestModel"]
