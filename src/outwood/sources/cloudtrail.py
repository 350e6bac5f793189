"""AWS CloudTrail. Console sign-ins are logons, and every other call is an action."""

import polars as pl

from outwood.events import action, logon
from outwood.events.kind import TIME
from outwood.formats.batches import Vocabulary
from outwood.formats.values import COUNT
from outwood.sources.audit import account, address, client, first
from outwood.sources.mapping import Fields, Kind, Table
from outwood.sources.source import Source

READS = r"^(?:GetObject|SelectObjectContent|(?:Batch)?GetSecretValue|GetParameters?(?:ByPath)?|GetPasswordData)$"
LISTS = (
    r"^(?:List|Describe|Lookup|Search)|^Get.*(?:Policy|PolicyVersion|PolicyStatus|Acl|PublicAccessBlock)$"
    r"|^Get(?:User|Role|Group|CallerIdentity|Account[A-Z]\w+|CredentialReport|LoginProfile)$"
)
LOGGING = (
    r"^(?:StopLogging|DeleteTrail|(?:Delete|Stop)EventDataStore\w*|DeleteFlowLogs|DeleteDetector"
    r"|(?:Stop|Delete)ConfigurationRecorder|DeleteDeliveryChannel|DisableSecurityHub)$"
)
KEYS = r"^(?:CreateAccessKey|(?:Create|Update)LoginProfile|CreateServiceSpecificCredential|UploadSSHPublicKey)$"
FACTORS = r"^(?:Enable|Deactivate|DeleteVirtual)MFADevice$"
DENIALS = r"AccessDenied|Unauthorized|Forbidden"
ADMINISTRATIVE = r"(?i)/(?:AdministratorAccess|IAMFullAccess|PowerUserAccess)$"
EVERYTHING = r'"Action"\s*:\s*(?:\[[^\]]*)?"(?:iam:|\*:)?\*"'

_NAME, _ERROR, _TYPE, _ARN = map(pl.col, ("eventName", "errorCode", "userIdentity.type", "userIdentity.arn"))
_is = _NAME.str.contains


def _asked(name: str) -> pl.Expr:
    return pl.col(f"requestParameters.{name}")


_SESSION = _ARN.str.extract(r"([^/:]+)$")
_ROLE = pl.coalesce("userIdentity.sessionContext.sessionIssuer.userName", _ARN.str.extract(r":assumed-role/([^/]+)"))
# Machines and libraries name each session anew, so there the role is what stays the same.
_MACHINE = (_TYPE == "AssumedRole") & (
    _SESSION.str.contains(r"^i-[[:xdigit:]]{8,}$|\d{10}|[[:xdigit:]]{12}$") & ~_SESSION.str.contains("@")
    | _ROLE.str.starts_with("AWSServiceRole")
)
_PERSON = pl.col("userIdentity.sessionContext.sourceIdentity")
_USER = pl.coalesce(
    _PERSON,
    pl.when(_MACHINE).then(_ROLE),
    pl.when(_TYPE == "Root").then(pl.lit("root")),
    pl.col("userIdentity.userName").replace("HIDDEN_DUE_TO_SECURITY_REASONS", None),
    _SESSION,
    "userIdentity.invokedBy",
    pl.when(_TYPE == "AWSAccount").then("userIdentity.accountId"),
)
_BY_A_SERVICE = pl.col("userIdentity.invokedBy").is_not_null() & _ARN.is_null()
_WHO: Fields = {
    "ts": "eventTime",
    "uid": "eventID",
    "user": _USER,
    "source": address(pl.col("sourceIPAddress")),
    "client": client(pl.col("userAgent")),
}
_SUCCESS = pl.col("responseElements.ConsoleLogin") == "Success"
_LOGON: Fields = {
    **_WHO,
    "destination": pl.lit("aws"),
    "method": pl.lit("cloud"),
    "success": _SUCCESS,
    "reason": first(
        (_SUCCESS, None),
        (pl.col("errorMessage").str.contains("(?i)no username"), logon.UNKNOWN_USER),
        (pl.col("errorMessage").str.contains("(?i)failed authentication"), logon.BAD_PASSWORD),
        (True, logon.OTHER),
    ),
}
_DENIED = _ERROR.str.contains(DENIALS)
_ALLOWS_ALL = (
    _asked("policyDocument")
    .str.extract_all(r"\{[^{}]*")
    .list.eval(pl.element().str.contains(EVERYTHING) & pl.element().str.contains('"Allow"'))
)
_GRANTS = (
    (_is(r"^Attach(?:User|Group|Role)Policy$") & _asked("policyArn").str.contains(ADMINISTRATIVE))
    | (_is(r"^(?:Put(?:User|Group|Role)Policy|CreatePolicyVersion)$") & _ALLOWS_ALL.list.any())
    | ((_NAME == "AddUserToGroup") & _asked("groupName").str.contains("(?i)admin"))
)
_POLICY = pl.coalesce(_asked("policyArn").str.extract(r"([^/]+)$"), _asked("policyName"))
_ACTION: Fields = {
    **_WHO,
    "robot": (_TYPE == "AWSService") | _BY_A_SERVICE | (_MACHINE & _PERSON.is_null()),
    "destination": pl.col("eventSource").str.extract(r"^([^.]+)"),
    "action": "eventName",
    "act": first(
        (_is(LISTS), action.LISTING),
        # A call that failed changed and read nothing.
        (_ERROR.is_not_null(), None),
        (_is(READS), action.READING),
        (_is(LOGGING), action.LOGGING_OFF),
        (_is(FACTORS), action.MFA),
        (_is(KEYS), action.KEY),
        (_NAME == "CreateUser", action.ACCOUNT_MADE),
        (_GRANTS, action.PRIVILEGE),
        (_is("^Delete"), action.DELETING),
    ),
    "target": pl.coalesce(
        pl.concat_str(_asked("bucketName"), _asked("key"), separator="/"),
        account(pl.coalesce(_asked("userName"), _asked("roleName"), _asked("groupName"))),
        *map(_asked, ("bucketName", "secretId", "name")),
        # With no name given, a key is the caller's own.
        pl.when(_is(KEYS)).then(account(_USER)),
    ),
    "detail": pl.coalesce(_POLICY, _asked("groupName"), _ERROR),
    "denied": _DENIED,
    "bytes": pl.when(_is(READS)).then("additionalEventData.bytesTransferredOut"),
}

CLOUDTRAIL = Table(
    "cloudtrail",
    telltales=[("eventTime", "eventSource", "eventName")],
    kinds=[
        Kind("logon", logon.LOGON, _LOGON, _NAME == "ConsoleLogin"),
        # Insights are AWS's own remarks on the rate of calls.
        Kind("action", action.ACTION, _ACTION, pl.col("eventType").ne_missing("AwsCloudTrailInsight")),
    ],
    types={"eventTime": TIME, "additionalEventData.bytesTransferredOut": COUNT},
    signs=(("eventtime", "eventsource", "eventname"),),
    joins=rb'\{"Records":\s*\[\{"eventVersion"',
    cannot_show="CloudTrail does not show countries, or the reading of objects unless data events are switched on.",
).source()

_DIGEST = Vocabulary({name: [name] for name in ("digestStartTime", "digestEndTime", "digestS3Bucket")}, {})
DIGEST = Source(
    "cloudtrail-digest",
    lambda settings: _DIGEST,
    lambda columns, file: columns == set(_DIGEST.spellings),
    lambda batch, reading: (),
    order=20,
    signs=(("digeststarttime",),),
    passed_over=lambda file, wanted: "a CloudTrail digest",
)
