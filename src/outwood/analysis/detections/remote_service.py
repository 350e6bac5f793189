"""One inside host drives another."""

from outwood.analysis.detections.detection import Detection, Fold, Wording
from outwood.analysis.detections.evidence import FAIR, LARGELY, MOSTLY, PARTLY, SLIGHT, STRONG, WEAK, Evidence
from outwood.analysis.views import context
from outwood.analysis.views.traffic import actions, spreading
from outwood.analysis.views.traffic.network import CONVERSATIONS
from outwood.findings.detail import Picture
from outwood.logs.entities import protocols


def _title(words: Wording) -> str:
    start = f"{words.who} used remote services of {words.whom}, on {words.where}"
    if words.lead[spreading.PASSED_ON.name]:
        return f"{start}, and the same then spread from there, as a worm does."
    return f"{start}, {'which is rare here' if words.lead[actions.RARE_REMOTE.name] else 'many times over'}."


REMOTE_SERVICE = Detection(
    "remote-service",
    CONVERSATIONS,
    Evidence(
        {actions.RARE_REMOTE: FAIR, spreading.SESSIONS: STRONG, spreading.PASSED_ON: STRONG},
        {
            actions.SERVICES: WEAK,
            actions.PUSHED: SLIGHT,
            actions.MACHINES: FAIR,
            spreading.PUSHED_AND_CALLED: STRONG,
            spreading.COMMANDS: WEAK,
        },
        {
            actions.ADMINISTERS: PARTLY,
            actions.DEPLOYS: LARGELY,
            actions.BETWEEN_SERVERS: MOSTLY,
            context.HABIT: PARTLY,
            actions.ON_SCHEDULE: MOSTLY,
        },
    ),
    title=_title,
    attack=lambda s: [protocols.REMOTE_SERVICES[s.lead["port"]]],
    next_steps="Ask who was at the source, and look on the target for new services, tasks and files.",
    folds=(Fold(("source",), least=2),),
    pictures=(Picture.SIZES, Picture.OVER_TIME),
    order=60,
    stage="action",
)
