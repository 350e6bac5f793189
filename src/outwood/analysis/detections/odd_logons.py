"""Logons with a stolen hash, a forged ticket or another's password, and those that hide their origin."""

from collections.abc import Mapping
from typing import NamedTuple

from outwood.analysis.detections.detection import Detection, Fold, Wording
from outwood.analysis.detections.evidence import FAIR, GRAVE, LARGELY, MOSTLY, PARTLY, SLIGHT, STRONG, WEAK, Evidence
from outwood.analysis.views import context
from outwood.analysis.views.credentials import callers, keyboards, oddities
from outwood.logs.events import logon


class Sign(NamedTuple):
    points: float
    did: str
    technique: str


def _odd_logon(name: str, signs: Mapping[str, Sign], next_steps: str) -> Detection:
    def title(words: Wording) -> str:
        return f"{words.lead['user']} {signs[words.lead['oddity']].did}{f' on {words.whom}' * words.reached}."

    return Detection(
        name,
        oddities.ODD_LOGONS,
        Evidence(
            {oddities.SHOWS[oddity]: sign.points for oddity, sign in signs.items()},
            {oddities.TWO_NAMES: FAIR, oddities.FOREIGN: WEAK, context.IS_NEW: SLIGHT},
            {oddities.OTHERS_TOO: MOSTLY, context.HABIT: MOSTLY, context.ALL_DAY: LARGELY}
            | ({callers.OF_A_MACHINE: PARTLY} if logon.WEAK_KEY in signs else {}),
        ),
        title=title,
        attack=lambda words: [signs[words.lead["oddity"]].technique],
        next_steps=next_steps,
        folds=(Fold(("user", "oddity"), least=2, whole=True),),
        order=62,
        stage="action",
    )


PASS_THE_HASH = _odd_logon(
    "pass-the-hash",
    {
        logon.BORROWED: Sign(STRONG, "started a program with other credentials for the network", "T1550.002"),
        logon.PROGRAM_BORROWED: Sign(FAIR, "took on other credentials for the network", "T1134"),
        logon.WEAK_KEY: Sign(FAIR, "logged on to Kerberos with its RC4 key", "T1550.002"),
    },
    "Ask the account's owner, since runas /netonly and old clients look the same. Otherwise change the password.",
)
FORGED_TICKET = _odd_logon(
    "forged-ticket",
    {
        logon.TYPED_REALM: Sign(
            STRONG, "showed a Kerberos ticket that no controller seems to have written", "T1558.001"
        ),
        logon.BUILT_IN: Sign(FAIR, "showed a Kerberos ticket with the built-in administrator's SID", "T1558.001"),
        logon.MACHINES_NAME: Sign(GRAVE, "got a Kerberos ticket under a controller's name", "T1558"),
    },
    "Look for the account's logon to the realm on every controller. If there is none, change krbtgt's password twice.",
)
DISGUISED_LOGON = _odd_logon(
    "disguised-logon",
    {
        logon.TUNNELLED: Sign(STRONG, "opened a remote desktop through a tunnel", "T1572"),
        logon.REFLECTED: Sign(STRONG, "logged on over the network from the machine itself", "T1557"),
        logon.MADE_UP_CLIENT: Sign(STRONG, "logged on from a client with a made-up name", "T1021"),
        logon.NAMELESS_CLIENT: Sign(FAIR, "logged on from a client with no name", "T1021"),
    },
    "Find the program that made the connection, and see what was done in the session.",
)
MISUSED_ACCOUNT = _odd_logon(
    "misused-account",
    {
        logon.FOR_A_COMMAND: Sign(STRONG, "was used from another account's session, to run a command", "T1078"),
        logon.FROM_A_SHELL: Sign(FAIR, "was used from another account's shell", "T1078"),
        logon.DAEMON: Sign(STRONG, "is a server's account, and was let in by SSH", "T1078"),
        logon.FORBIDDEN: Sign(FAIR, "gave the right password where it may not log on", "T1078"),
    },
    "Ask the account's owner whether this was their work. If not, change its password and examine the source.",
)


def _at_keyboard(words: Wording) -> str:
    how = "by remote desktop" if words.lead["remotely"] > 0.5 else "at the keyboard"
    return f"{words.lead['user']} is a service account, and logged on {how}{f' at {words.whom}' * words.reached}."


SERVICE_AT_KEYBOARD = Detection(
    "misused-account",
    keyboards.AT_KEYBOARDS,
    Evidence({keyboards.OF_A_SERVICE: STRONG}, {context.IS_NEW: SLIGHT}, {context.HABIT: PARTLY}),
    title=_at_keyboard,
    attack=("T1078",),
    next_steps="Ask who logged on, and why. If nobody owns up to it, change the password and examine the machine.",
    folds=(Fold(("user",), least=1, whole=True),),
    order=62,
    stage="action",
)
