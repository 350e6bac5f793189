"""A connection that is held open."""

from outwood import units
from outwood.detections import control
from outwood.detections.control import BY_SOURCE, CONTROL, SWARM
from outwood.detections.detection import Detection
from outwood.findings.detail import Picture
from outwood.views.traffic import contact
from outwood.views.traffic.network import CONVERSATIONS

LONG_CONNECTION = Detection(
    "long-connection",
    CONVERSATIONS,
    CONTROL,
    title=lambda s: (
        f"{s.who} held a connection to {s.whom} on {s.where} open for {units.duration(s.lead[contact.HELD.name])}."
    ),
    attack=control.techniques,
    next_steps="Find the program that holds the socket, and check whether anyone should be using it.",
    shows=(contact.HELD, contact.INTERACTIVE),
    fit=1.2,
    folds=(SWARM, BY_SOURCE),
    pictures=(Picture.SPANS, Picture.OVER_TIME),
    order=control.ORDER,
    stage="control",
)
