"""A port, or a protocol on a port, that hardly anyone uses."""

from outwood.detections import control
from outwood.detections.control import BY_SOURCE, CONTROL, SWARM
from outwood.detections.detection import Detection
from outwood.findings.detail import Picture
from outwood.views.traffic import contact
from outwood.views.traffic.network import CONVERSATIONS

RARE_SERVICE = Detection(
    "rare-service",
    CONVERSATIONS,
    CONTROL,
    title="{who} talked to {whom} on {where}, which hardly any other host uses so.",
    attack=("T1571",),
    next_steps="Find the program that uses this port, and check who runs the destination.",
    shows=(contact.ODD_PORT, contact.WRONG_PORT),
    fit=0.6,
    folds=(SWARM, BY_SOURCE),
    pictures=(Picture.SIZES, Picture.OVER_TIME),
    order=control.ORDER,
    stage="control",
)
