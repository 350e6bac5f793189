"""The names that a plug-in needs. docs/extending.md shows them in use."""

from outwood import units
from outwood.detections.detection import Detection, Fold, Wording
from outwood.detections.evidence import Evidence, Impact
from outwood.events.action import ACTION
from outwood.events.alert import ALERT
from outwood.events.dns import DNS
from outwood.events.flow import FLOW
from outwood.events.kind import Events
from outwood.events.logon import LOGON
from outwood.events.tls import TLS
from outwood.events.web import WEB
from outwood.sources.source import Source
from outwood.views.feature import Feature, fact
from outwood.views.grouped import View, how_many, share

__all__ = [
    "ACTION",
    "ALERT",
    "DNS",
    "FLOW",
    "LOGON",
    "TLS",
    "WEB",
    "Detection",
    "Events",
    "Evidence",
    "Feature",
    "Fold",
    "Impact",
    "Source",
    "View",
    "Wording",
    "fact",
    "how_many",
    "share",
    "units",
]  # fmt: skip
