"""What Entra ID's logs and the Microsoft 365 audit log share: the results of sign-ins, and changes to the directory."""

import polars as pl

from outwood.events import action, logon
from outwood.sources.audit import first

ENTRA, CLOUD = "entra", "cloud"
"""Where a sign-in is made, and its usual method."""
# Microsoft's AADSTS codes, and the names that older records give in their place.
REASONS = {
    logon.BAD_PASSWORD: "50056 50064 50126 InvalidUserNameOrPassword",
    logon.UNKNOWN_USER: "50034 UserAccountNotFound",
    logon.LOCKED: "50053 50057 IdsLocked UserDisabled",
    logon.EXPIRED: "50055 50144 InvalidPasswordExpiredPassword",
    # A second factor, a device's proof, consent, "stay signed in?", or a session that has run out.
    logon.PROMPT: "16000 16001 16003 50058 50072 50074 50076 50078 50079 50089 50097 50125 50127 50129 50132 50133"
    " 50140 50158 50173 50199 50201 50203 51006 65001 70008 70016 70043 70044 81010 81012 90094 700082 KmsiInterrupt"
    " UserStrongAuthClientAuthNRequiredInterrupt UserStrongAuthEnrollmentRequiredInterrupt UserInformationNotProvided",
}  # fmt: skip
_REASON_OF = {code: reason for reason, codes in REASONS.items() for code in codes.split()}


def reason(code: pl.Expr) -> pl.Expr:
    return code.replace_strict(_REASON_OF, default=logon.OTHER, return_dtype=pl.String)


def directory_act(name: pl.Expr, changes: pl.Expr, role: pl.Expr) -> pl.Expr:
    """`changes` is any text that names the properties that changed."""
    has = name.str.to_lowercase().str.strip_chars(". ").str.contains
    # Readers and the like are roles too, but can change nothing.
    administers = role.str.contains(r"(?i)admin|partner tier|organization management").fill_null(True)
    joins = has(r"^add (?:eligible |scoped )?member to role") & ~has("request|activation")
    secrets = r"certificates and secrets management|^add service principal credentials|^reset (?:user )?password"
    factors = r"strong authentication|^(?:user|admin) (?:registered|deleted|updated|changed default) security info"
    return first(
        (has(r"^add user$"), action.ACCOUNT_MADE),
        (joins & administers, action.PRIVILEGE),
        (has(factors), action.MFA),
        (has(r"^update user$") & changes.str.contains(r'"StrongAuthentication(?:Method|Requirement|User)'), action.MFA),
        (has(secrets), action.KEY),
        (has(r"^consent to application|^add app role assignment to service principal"), action.CONSENT),
        (has(r"^(?:hard )?delete "), action.DELETING),
    )  # fmt: skip
