"""What programs and folders are, on Windows and Linux. These are facts of the platforms, not of attacks."""

import polars as pl

SHELL, SCRIPT_HOST, LANGUAGE, LOADER = "shell", "script host", "language", "loader"
"""A loader is a part of Windows that runs whatever library, package or project it is given."""
UTILITY, DOCUMENTS, BROWSER, SERVER, REMOTE = "utility", "documents", "browser", "server", "remote"
"""A remote program starts what another machine asks it to."""
CHILDLESS, HUB = "childless", "hub"
"""The first has high rights and no reason to start a shell. The second starts unrelated programs all day."""
_PROGRAMS = {
    SHELL: "cmd powershell pwsh powershell_ise sh bash dash zsh ksh csh tcsh ash fish busybox",
    SCRIPT_HOST: "wscript cscript mshta hh",
    LANGUAGE: "python pythonw perl ruby php node lua java",
    LOADER: "rundll32 regsvr32 installutil regasm regsvcs msbuild cmstp odbcconf mavinject msxsl control forfiles"
    " pcalua msdt register-cimprovider microsoft.workflow.compiler scriptrunner syncappvpublishingserver xwizard ieexec"
    " infdefaultinstall presentationhost pcwrun rasautou ttdinject extexport sdbinst",
    UTILITY: "net net1 reg sc schtasks at wmic whoami nltest certutil bitsadmin netsh wevtutil auditpol vssadmin"
    " ntdsutil esentutl bcdedit wbadmin diskshadow systeminfo ipconfig tasklist netstat quser qwinsta dsquery setspn"
    " cmdkey tscon winrs psexec psexec64 procdump procdump64 dnscmd fltmc fsutil takeown icacls runas pktmon"
    " curl wget nc ncat netcat socat id uname crontab base64 chmod sudo doas",
    DOCUMENTS: "winword excel powerpnt outlook onenote msaccess mspub visio eqnedt32 acrord32 acrobat foxitpdfreader"
    " wordpad soffice.bin",
    BROWSER: "chrome msedge firefox iexplore brave opera",
    SERVER: "w3wp httpd apache nginx php-fpm php-cgi tomcat lighttpd caddy uwsgi gunicorn sqlservr mysqld mariadbd"
    " oracle redis-server mongod umworkerprocess dns",
    REMOTE: "wmiprvse wsmprovhost winrshost psexesvc scrcons mmc",
    CHILDLESS: "lsass spoolsv winlogon logonui csrss searchindexer sethc utilman osk narrator magnify displayswitch"
    " atbroker fodhelper computerdefaults eventvwr sdclt wsreset slui changepk compmgmtlauncher notepad calc"
    " consent cliconfg migwiz searchprotocolhost",
    HUB: "explorer services svchost taskeng taskhostw userinit wininit smss runtimebroker sihost dllhost systemd init"
    " cron crond sshd sshd-session gnome-shell containerd-shim runc",
}  # fmt: skip
ROLES = {name: role for role, names in _PROGRAMS.items() for name in names.split()}
RUNNERS = [SHELL, SCRIPT_HOST, LANGUAGE, LOADER]
"""They run what they are told to."""
SYSTEM_NAMES = [
    "svchost", "lsass", "csrss", "smss", "services", "winlogon", "wininit", "spoolsv", "explorer", "taskhost",
    "taskhostw", "dllhost", "conhost", "rundll32", "regsvr32", "lsm", "dwm", "sihost", "ctfmon", "userinit", "logonui",
    "runtimebroker", "searchindexer", "wmiprvse", "taskmgr", "werfault", "wuauclt", "cmd", "powershell", "wscript",
    "cscript", "mshta", "certutil", "msiexec",
]  # fmt: skip
"""Windows' own, which live in its system folders and nowhere else."""
# Whoever replaces one of these gets a program that runs at the logon screen.
AT_THE_LOGON_SCREEN = "(?:sethc|utilman|osk|narrator|magnify|displayswitch|atbroker)"
SELDOM_USED = ["mavinject", "cmstp", "msxsl", "odbcconf", "register-cimprovider", "ieexec", "ttdinject", "extexport",
               "microsoft.workflow.compiler", "syncappvpublishingserver", "rasautou"]  # fmt: skip
POWERSHELL_HOSTS = ["wsmprovhost", "sdiagnhost", "runscripthelper", "servermanager", "dsac", "mmc", "wmiprvse", "w3wp"]
# Debian and Red Hat give their web servers these numbers.
SERVERS_ACCOUNTS = ["uid-33", "uid-48", "www-data", "apache", "nginx", "httpd", "tomcat", "wwwrun"]

SYSTEM, INSTALLED, PERSONAL, UNPACKED, OPEN, SHARED, ELSEWHERE = PLACES = (
    "system", "installed", "personal", "unpacked", "open", "shared", "elsewhere",
)  # fmt: skip
"""Where a program lies. Anyone may write to an open folder, and nothing is installed there. An installer unpacks into a
folder of its own. A shared program lies where a copy to an admin share lands."""
OPEN_THROUGHOUT = (
    r"(?:users\\public|perflogs|\$recycle\.bin|windows\\(?:tasks|debug|tracing|fonts|help)|spool\\drivers\\color)"
)
OPEN_AT_THE_TOP = r"(?:te?mp|programdata|appdata(?:\\roaming|\\local|\\locallow)?|startup)"
_WINDOWS = r"^(?:[a-z]:|\\device\\\w+)\\win(?:dows|nt)\\"
_FOLDERS = {
    OPEN: rf"\\{OPEN_THROUGHOUT}\\|\\{OPEN_AT_THE_TOP}\\[^\\]+$"
    r"|^/(?:var/)?tmp/(?:\.[^/]*/)?[^/]+$|^/(?:dev|run)/shm/|^/var/www/|^/?memfd:",
    UNPACKED: r"\\(?:system)?te?mp\\|^/(?:var/)?tmp/",
    SYSTEM: rf"{_WINDOWS}(?:(?:system32|syswow64|sysnative|winsxs|servicing|microsoft\.net)\\"
    r"|(?:explorer|regedit|notepad|hh|splwow64|helppane|write|py|sysmon(?:64)?)\.exe$)"
    r"|^\\systemroot\\|^/(?:usr/)?s?bin/",
    SHARED: rf"{_WINDOWS}[^\\]+$|^[a-z]:\\[^\\]+$|^\\\\[^\\]+\\(?:admin|[a-z])\$\\",
    INSTALLED: rf"{_WINDOWS}|^[a-z]:\\(?:progra|windowsazure\\|packages\\)|\\appdata\\|^/(?:usr|opt|snap|lib\w*|nix"
               rf"|var/lib)/",
    PERSONAL: r"^[a-z]:\\users\\|^/(?:home|root)/",
    ELSEWHERE: r"^[a-z]:\\|^\\\\|^/",
}  # fmt: skip


def names_of(*roles: str) -> list[str]:
    return [name for name, role in ROLES.items() if role in roles]


def one_slip_from(*names: str) -> str:
    """A pattern for these with a letter added, lost, changed or out of turn."""
    cuts = [(name[:place], name[place:]) for name in names for place in range(len(name) + 1)]
    slips = (f"{head}(?:.?{tail[1:]}|.{tail}|{tail[1::-1]}{tail[2:]})" for head, tail in cuts)
    return f"^(?:{'|'.join(slips)})$"


def name_of(path: pl.Expr) -> pl.Expr:
    return path.str.to_lowercase().str.extract(r"([^\\/]+)$")


def stem_of(name: pl.Expr) -> pl.Expr:
    return name.str.replace(r"\.(?:exe|com|mui|exe\.mui)$", "")


def role_of(name: pl.Expr) -> pl.Expr:
    """A name may end in a version, as python3.12 does."""
    spellings = stem_of(name), stem_of(name).str.replace(r"[\d.]+$", "")
    return pl.coalesce(each.replace_strict(ROLES, default=None, return_dtype=pl.String) for each in spellings)


def place_of(path: pl.Expr) -> pl.Expr:
    """Null for a name with no folder."""
    path = path.str.to_lowercase().str.replace(r"^\\[\\?]\?\\", "")
    return pl.coalesce(pl.when(path.str.contains(pattern)).then(pl.lit(place)) for place, pattern in _FOLDERS.items())
