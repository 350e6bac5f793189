"""A host works through a list of domains that do not exist."""

import polars as pl

from outwood.analysis.behaviours.view import ONSET
from outwood.analysis.detections.detection import Detection, Fold
from outwood.analysis.detections.evidence import FAIR, GRAVE, LARGELY, MOSTLY, Evidence
from outwood.analysis.views import lookups
from outwood.findings.detail import Picture

GENERATED_DOMAINS = Detection(
    "generated-domains",
    lookups.LOOKUPS,
    Evidence(
        {lookups.MISSING_DOMAINS: GRAVE},
        {lookups.UNSAYABLE: FAIR},
        {lookups.MANY_ASK: MOSTLY, lookups.FOR_OTHERS: LARGELY},
    ),
    title="{who} looked up {whom} that do not exist, such as {destination}.",
    attack=("T1568.002",),
    next_steps="See which of the host's lookups at that time did get an answer: that one may be its controller.",
    folds=(Fold(("source",), least=1, whole=True, ongoing=True),),
    pictures=(Picture.LOOKUPS,),
    order=20,
    stage="control",
    dated=pl.max_horizontal("first", ONSET.over("source")),
    ceilings=("records",),
)
