"""What Windows machines say to one another, with the fields and values that Zeek logs by default."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outwood.demo.topology import CONTROLLERS, DOMAIN, FILE_SERVER, Company

REALM = DOMAIN.upper()
AES, RC4 = "aes256-cts-hmac-sha1-96", "rc4-hmac"
WRONG_PASSWORD, NO_SUCH_ACCOUNT = "KDC_ERR_PREAUTH_FAILED", "KDC_ERR_C_PRINCIPAL_UNKNOWN"
OPEN, RENAME, DELETE = (f"SMB::FILE_{action}" for action in ("OPEN", "RENAME", "DELETE"))
# Windows asks for tickets that last until 2037.
TILL = 2136422885.0
RPC_PORT = 49667
NEW_SERVICE = ("OpenSCManagerW", "CreateServiceW", "StartServiceW", "CloseServiceHandle")


def account(c: Company, hosts: ArrayLike) -> np.ndarray:
    """The person who sits at each workstation."""
    return np.char.mod("user%04d", np.atleast_1d(c.index(hosts)) + 1)


def machine(c: Company, hosts: ArrayLike) -> np.ndarray:
    return np.char.mod("ws-%04d", np.atleast_1d(c.index(hosts)) + 1)


def _kerberos(c: Company, times: ArrayLike, source: ArrayLike, user: ArrayLike, **fields: Any) -> None:
    n, granted = np.size(times), fields["error_msg"] is None
    sessions = c.session(times, source, c.random.choice(CONTROLLERS, n), 88, service="krb_tcp", state="RSTR",
                         sent=c.sizes(320 if fields["request_type"] == "AS" else 1600, n, 0.05),
                         received=c.sizes(1600 if granted else 190, n, 0.05), duration=0.004)  # fmt: skip
    c.record("kerberos", sessions, client=np.char.add(user, f"/{REALM}"), success="FT"[granted], till=TILL,  # type: ignore[arg-type]
             forwardable="T", renewable="T", **fields)  # fmt: skip


def ask(
    c: Company, times: ArrayLike, source: ArrayLike, user: ArrayLike, error: str | None = None, cipher: str = AES
) -> None:
    """One request for a ticket-granting ticket."""
    _kerberos(c, times, source, user, request_type="AS", service=f"krbtgt/{REALM}", error_msg=error,
              cipher=None if error else cipher)  # fmt: skip


def log_on(c: Company, times: ArrayLike, source: ArrayLike, user: ArrayLike, error: str | None = None) -> None:
    ask(c, times, source, user, "KDC_ERR_PREAUTH_REQUIRED")
    ask(c, np.add(times, 0.02), source, user, error)


def ticket(
    c: Company, times: ArrayLike, source: ArrayLike, user: ArrayLike, service: ArrayLike, cipher: str = AES
) -> None:
    _kerberos(c, times, source, user, request_type="TGS", service=service, error_msg=None, cipher=cipher)


def ntlm(c: Company, sessions: np.ndarray, user: ArrayLike, hostname: ArrayLike, success: str = "T") -> None:
    c.record("ntlm", sessions, username=user, hostname=np.char.upper(hostname), domainname="CORP", success=success)  # type: ignore[arg-type]


def share(
    c: Company, times: ArrayLike, source: ArrayLike, target: ArrayLike, name: str, **sizes: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Connects to a share. Gives the sessions, and the share's path in each, with backslashes as Zeek escapes them."""
    sessions = c.session(times, source, target, 445, service="gssapi,smb", **sizes)
    hosts = np.where(np.equal(target, FILE_SERVER), f"files.{DOMAIN}", target)
    paths = np.broadcast_to(np.char.add(np.char.add(r"\\\\", hosts), rf"\\{name}"), sessions.shape)
    c.record("smb_mapping", sessions, 0.01, path=paths, share_type="PIPE" if name == "IPC$" else "DISK")
    return sessions, paths


def files(
    c: Company, shared: tuple[np.ndarray, np.ndarray], after: ArrayLike, action: str, name: ArrayLike,
    size: ArrayLike, before: ArrayLike | None = None,
) -> None:  # fmt: skip
    c.record("smb_files", shared[0], after, action=action, path=shared[1], name=name,
             size=np.asarray(size).astype(int), prev_name=before)  # fmt: skip


def documents(c: Company, count: int) -> np.ndarray:
    folders = c.random.choice(["Finance", "Sales", "Legal", "Projects", "People", "Design"], count)
    years = c.random.integers(2019, 2026, count).astype(str)
    return folders + r"\\" + years + r"\\" + c.labels(count, 7) + c.random.choice([".docx", ".xlsx", ".pdf"], count)


def call(
    c: Company, sessions: np.ndarray, endpoint: str, operations: tuple[str, ...], pipe: str = str(RPC_PORT),
    after: ArrayLike = 0.02,
) -> None:  # fmt: skip
    for step, operation in enumerate(operations):
        c.record("dce_rpc", sessions, np.add(after, 0.01 * step), rtt=0.0008, named_pipe=pipe, endpoint=endpoint,
                 operation=operation)  # fmt: skip


def rpc(c: Company, times: ArrayLike, source: ArrayLike, target: ArrayLike, **sizes: Any) -> np.ndarray:
    """Asks which port a service has, and connects to it."""
    mapper = c.session(times, source, target, 135, service="dce_rpc", sent=330, received=280, duration=0.01)
    call(c, mapper, "epmapper", ("ept_map",), "135", 0.001)
    return c.session(np.add(times, 0.02), source, target, RPC_PORT, service="dce_rpc", **sizes)


def search(c: Company, sessions: np.ndarray, after: ArrayLike, query: ArrayLike, results: ArrayLike) -> None:
    whole = np.greater(results, 1)
    c.record("ldap_search", sessions, after, message_id=2, scope=np.where(whole, "tree", "base"),
             deref_aliases="never", base_object="DC=corp,DC=example", result_count=results, result="success",
             filter=query)  # fmt: skip


def install(c: Company, times: ArrayLike, source: str, target: ArrayLike, program: str, size: float) -> np.ndarray:
    """Copies a program to an admin share and starts it as a service, as PsExec and deployment tools both do."""
    shared = share(c, times, source, target, "ADMIN$", sent=size + 9000, received=7000, duration=8)
    files(c, shared, 0.1, OPEN, program, 0)
    call(c, shared[0], "svcctl", NEW_SERVICE, r"\\pipe\\ntsvcs", 2)
    files(c, shared, 7, DELETE, program, size)
    return shared[0]
