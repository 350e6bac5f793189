"""What most commands load. The process that `forked` forks from imports this, so that no test pays for it again."""

from importlib import import_module
from pkgutil import iter_modules

from outwood.analysis import detections
from outwood.logs import sources
from outwood.outliers.algorithms import precompiling

COMMON = (
    "cli.main", "engines.hunting", "engines.live.watching", "outputs.terminal", "outputs.html.hunt", "outputs.records",
    "review.pivot.index", "analysis.ranking.rule_drafts",
)  # fmt: skip
for name in ("pytest", "filelock", *(f"outwood.{each}" for each in COMMON)):
    import_module(name)
for package in (detections, sources):
    for module in iter_modules(package.__path__, f"{package.__name__}."):
        import_module(module.name)
precompiling.load_both()
import_module("typer._adapters")
