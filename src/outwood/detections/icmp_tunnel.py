"""Data carried in ICMP."""

from outwood import units
from outwood.detections.control import BY_SOURCE
from outwood.detections.detection import Detection
from outwood.detections.evidence import Evidence
from outwood.findings.detail import Picture
from outwood.views.traffic import actions, contact
from outwood.views.traffic.network import CONVERSATIONS

ICMP_TUNNEL = Detection(
    "icmp-tunnel",
    CONVERSATIONS,
    Evidence(
        {actions.ICMP_DATA: 7.5}, {contact.HELD: 1.0, contact.IS_NEW: 0.5}, {contact.FAMOUS: 0.6, contact.SHARED: 0.5}
    ),
    title=lambda s: f"{s.who} exchanged {units.size(s.lead['sent'] + s.lead['received'])} with {s.whom} in ICMP.",
    attack=("T1095",),
    next_steps="Capture a few of these packets and read their payload, then find the program that sends them.",
    folds=(BY_SOURCE,),
    pictures=(Picture.SIZES, Picture.OVER_TIME),
    order=30,
    stage="control",
)
