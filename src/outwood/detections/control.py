"""The evidence that a conversation is with a controller. Its kinds share it, and differ only in what names them."""

from outwood.detections.detection import Fold, Wording
from outwood.detections.evidence import Evidence
from outwood.views.traffic import features as f
from outwood.views.traffic.conversations import SERVICE

CONTROL = Evidence(
    signs={
        f.RHYTHM: 4.5,
        f.RETRIES: 4.5,
        f.HELD: 3.0,
        f.INTERACTIVE: 2.0,
        f.ODD_PORT: 3.5,
        f.POLLING: 3.0,
        f.REPEATS: 1.5,
        f.SELF_SIGNED: 2.5,
        f.BARE_POSTS: 2.5,
        f.PROGRAM: 2.0,
        f.WRONG_PORT: 2.5,
        f.OWN_RESOLVER: 1.5,
    },
    support={f.BARE: 2.0, f.OBSCURE: 1.5, f.JITTER: 1.5, f.ODD_CLIENT: 0.5, f.IS_NEW: 0.5},
    doubts={
        f.COMMON: 0.75,
        f.SHARED: 0.3,
        f.FAMOUS: 0.6,
        f.HOUSEKEEPING: 0.8,
        f.INSIDE: 0.6,
        f.FROM_OUTSIDE: 0.7,
        f.SCHEDULED: 0.4,
        f.POLLS_MANY: 0.6,
        f.STREAMING: 0.6,
        f.PIECES: 0.2,
        f.RELAYING: 0.6,
    },
)
ORDER = 50
BY_SERVICE, BY_SOURCE = Fold(SERVICE), Fold(("source",))
# A host that calls this many peers alike has one cause for them all, however strong each is.
SWARM = Fold(("source",), least=12, whole=True)


def techniques(words: Wording) -> list[str]:
    return ["T1071", *["T1571"] * words.lead["unlisted_port"]]
