"""A remote-access tool, Tor or mining, where that is new or rare."""

from outwood.analysis.detections.detection import Detection, Fold, Wording
from outwood.analysis.detections.evidence import FAIR, LARGELY, MOSTLY, PARTLY, STRONG, WEAK, Evidence
from outwood.analysis.views import channels, context
from outwood.logs.entities.channels import PRODUCTS


def _kind(words: Wording) -> tuple[str, str]:
    if words.lead["tor"]:
        return "Tor", "T1090.003"
    if words.lead["mining"]:
        return "a mining pool", "T1496"
    return f"the remote-access tool {words.lead['product']}", "T1219"


UNWANTED_CHANNEL = Detection(
    "unwanted-channel",
    channels.CHANNELS,
    Evidence(
        {
            channels.NAMED: FAIR,
            channels.ON_ITS_PORT: FAIR,
            channels.RANDOM_NAMES: STRONG,
            channels.TOR_CERTIFICATE: STRONG,
        },
        {channels.SUSTAINED: WEAK, channels.ALONE: WEAK, context.IS_NEW: FAIR},
        {channels.COMMON: MOSTLY, context.HABIT: PARTLY, context.RELAYING: LARGELY},
    ),
    title=lambda words: f"{words.who} showed signs of using {_kind(words)[0]}.",
    attack=lambda words: [_kind(words)[1]],
    next_steps="Ask whether the site allows it on this host. If not, find the program, and who installed it and when.",
    folds=(Fold(("product",)),),
    own_words={"product": PRODUCTS},
    stage="control",
)
