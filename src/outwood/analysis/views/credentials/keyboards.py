"""Logons at a keyboard or by remote desktop, where the settings say which accounts are services."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from outwood.analysis.behaviours.feature import fact
from outwood.analysis.behaviours.grouped import View, share
from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.view import Digest, Scene, Step
from outwood.analysis.views.context import HABIT, IS_NEW
from outwood.logs.events import logon
from outwood.logs.events.logon import LOGON


@dataclass(frozen=True, eq=False)
class _WithServiceAccounts(View):
    """It has no summaries, and so costs nothing, at a site that lists none."""

    @cached_property
    def digests(self) -> tuple[Digest, ...]:
        def summariser(scene: Scene) -> Step:
            return self._summarise if scene.settings.site.services else lambda rows: self._summarise(rows.clear())

        return (replace(super().digests[0], summariser=summariser),)


def _with_services(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    return table.with_columns(is_service=network.knowledge.are_services(table["user"]))


OF_A_SERVICE = fact("service_at_keyboard", pl.col("is_service"), "the settings list it as a service account")

AT_KEYBOARDS = _WithServiceAccounts(
    "keyboard-logons",
    ("user", "destination"),
    (OF_A_SERVICE, IS_NEW, HABIT),
    events=LOGON,
    where=pl.col("success") & pl.col("method").is_in([logon.CONSOLE, logon.DESKTOP]),
    totals={"remotely": share(pl.col("method") == logon.DESKTOP)},
    among_own=_with_services,
)
