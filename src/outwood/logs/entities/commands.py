"""What the words of a command line mean: the platforms' verbs, and the places that those may be turned on.

The patterns read a command that is `plain`. Processes, services and tasks are all judged with them.
"""

import re

import polars as pl

from outwood.logs.entities import programs as are

STATEMENT = "[^;|&]*"
_IN_ASCII = {r"\b": r"(?-u:\b)", r"\w": "[[:word:]]"}
_END = r"(?:\s|$)"


def plain(command: pl.Expr) -> pl.Expr:
    """As a shell would read it: in one case, and without the quotes, escapes and joins that any word may hold."""
    return (
        command.str.to_lowercase().str.replace_all(r"""['"]\s*\+\s*['"]|[\^`"']""", "").str.replace_all(r"\.exe\b", "")
    )


def says(text: pl.Expr, *patterns: str) -> pl.Expr:
    """All of them. Patterns of ASCII words are far quicker to compile."""
    simple = (re.sub(r"\\.", lambda escape: _IN_ASCII.get(escape[0], escape[0]), each) for each in patterns)
    return pl.all_horizontal(text.str.contains(each) for each in simple).fill_null(False)


def either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def words(listed: str) -> str:
    return rf"\b{either(*listed.split())}\b"


def near(one: str, other: str) -> str:
    """In one statement, in either order."""
    return either(one + STATEMENT + other, other + STATEMENT + one)


RUNNER = rf"(?:^|[\\/\s=%]){either('comspec', *are.names_of(are.SHELL, are.SCRIPT_HOST, are.LOADER))}%*{_END}"
CODE = r"\.(?:exe|dll|com|scr|bat|cmd|ps1|vb[se]|jse?|wsf|hta|lnk|xll|wll|cpl|sys)\b"
URL = r"\b(?:https?|ftp):[/\\]"
SHARE = r"\s\\\\[\w.-]+\\"
PAYLOAD = r"(?:\s[/-]tr|binpath\w*|binarypathname|\scommand|-execute|\s/d|/interactive|-value)\b[=\s]*(.+)"
"""What a service, a task or a value is to hold."""
THIS_MACHINE = r"//(?:localhost|127\.|169\.254\.|\[::1)"
# A space may be part of a folder's name, which shows when the next word ends in a backslash.
_FILE = r"[^\\\s]+(?:$|\s(?:$|\W|\w+(?:$|[^\w\\])))"
OPEN_FOLDER = either(
    rf"(?:\\{are.OPEN_AT_THE_TOP}|%(?:te?mp|(?:local)?appdata|programdata)%|\$env:(?:te?mp|appdata))\\{_FILE}",
    rf"\\{are.OPEN_THROUGHOUT}\\|%public%|\s/(?:var/)?tmp/|/dev/shm/",
)
"""Anyone may write there, and no software is installed there."""
USERS_FILES = r"\\(?:downloads|desktop)\\"
INSTALLED_FOLDER = r"progra(?:m ?files|~\d|mdata%?\\[^\\]+\\)|\\scripts?\\|\\appdata\\\w+\\[^\\]+\\|\\packages\\"

# What a command does.
ENCODED = r"\s[-/]e(?:c|n\w*)?\s+[a-z\d+/]{20}"
EVALUATES = either(words("iex invoke-expression eval exec"), r"scriptblock\]::create|\|\s*(?:sudo )?(?:ba|da|z)?sh\b")
DECODES = either(r"frombase64string|\bbase64 -+d|b64decode|base64_decode|-bxor|(?:gzip|deflate)stream|\bxxd -r")
INLINE_SCRIPT = either(r"\b(?:java|vb)?script:|scrobj")
ROUNDABOUT = either(
    r"\b(?:rundll32|regsvr32)\S*(?: [-/]\w)* \S+\.(?:dat|txt|jpe?g|png|gif|log|bin|db)\b",
    r"\brundll32\S* \S+\.dll, ?\w+ .*\.(?:exe|hta|sct|url|vbs)\b",
)
"""A library that is named as data, or one that is only there to start something else. This needs `.exe` left in."""
LOADS_CODE = either(
    r"virtualalloc|writeprocessmemory|getdelegateforfunctionpointer|createremotethread",
    r"assembly\]::load\(\W*(?:\$|byte|(?:system\.)?convert)|\]::main\(|\.entrypoint\.invoke",
    near(r"nonpublic,\s*static", r"management\.automation"),
)
DOWNLOADS = either(
    r"download(?:string|data|file)|xmlhttp|winhttprequest|net\.webclient",
    words("iwr irm invoke-webrequest invoke-restmethod start-bitstransfer curl wget urlopen"),
)
FETCHES_AS_WINDOWS = either(
    words("certutil certreq certoc bitsadmin mshta regsvr32 wmic hh cmstp msxsl [wc]script mpcmdrun msiexec ieexec"
          " desktopimgdownldr presentationhost installutil") + f".*{URL}",
    r"\bbitsadmin\b.*/(?:transfer|addfile|setnotifycmdline)",
)  # fmt: skip
"""These parts of Windows have other work, and will also fetch a file."""
SOCKET = either(r"/dev/(?:tcp|udp)/|sockets\.tcp(?:client|listener)", words("nc ncat netcat socat f?sock(?:et|open)"))
TIED_TO_A_SHELL = either(
    r">& ?/dev/(?:tcp|udp)|/dev/(?:tcp|udp)/.*(?:0>|<)&",
    r"\b(?:nc|ncat|netcat)\b.* -\w*[ec] \S*(?:sh|cmd)\b|exec:|sh -i\b",
    words("mkfifo dup2 iex invoke-expression"),
)
SHELLS_OUT = r"(?:\b(?:system|exec|execute|spawn)|!)\W{0,4}/bin/(?:ba|da|z)?sh\b"
LISTENS = either(r"net\.(?:http|sockets\.tcp)listener|-m (?:http\.server|simplehttpserver)|\b(?:nc|ncat) -\w*l")
FORWARDS = either(r"\bportproxy\b.*\b(?:add|set)\b|\b(?:ssh|plink)\b.* -r ?\S*:")
SPIES = either(
    r"getasynckeystate|setwindowshookex|copyfromscreen|\bpromptforcredential\b.*getnetworkcredential",
    r"\bpktmon (?:start|filter add)|\bnetsh trace start\b.*capture=yes",
)
COPIES = either(r"dump|\.dmp\b|\s-m[am]\b|dll[ ,]+#", words("save export x?copy(?:-item)? esentutl ifm create dsrm"))
READS = words("cat cp less more head tail grep tar scp base64 unshadow type x?copy(?:-item)? find dir get-content")
SETS = either(words("reg.(?:add|import) (?:set|new)-item(?:property)? setvalue copy(?:-item)? cp mv tee sed.-i"), ">")
STOPS = either(
    words("stop(?:-service)? delete(?:journal)? disabled? clear cl remove unload uninstall p?kill taskkill"), " -u$"
)
PERMITS = either(words("sdset set-acl takeown subinacl regini"), r"\bi?cacls\b.*/(?:g|deny|setowner)")
SCHEDULES = either(
    r"\bschtasks\b.*[/-](?:create|change\b.*[/-]tr)\b",
    r"\bsc (?:\\\\\S+ )?(?:create\b|config\b.*binpath|failure\b.*command)",
    r"\b(?:new-service|register-scheduledtask)\b|(?:^|\\)at (?:\\\\\S+ )?\d*:|\|\s*crontab\b",
)
MAKES_AN_ACCOUNT = either(
    r"\bnet1? (?:local)?group\b.*(?:admin|remote desktop).* /add|\badd-(?:ad|local)groupmember\b.*admin",
    r"\bnet1? user\b.* /(?:add|active:y)|\bnew-localuser\b|\buser(?:add|mod)\b.* -(?:u ?0\b|o\b)",
)
NEW_ACCOUNTS_NAME = (
    r"""(?i)\bnet1?(?:\.exe)?"? +user +"?([^\s"/]+)[^&|]* /add\b""",
    r"""(?i)\bnew-(?:local|ad)user +(?:-(?:samaccount)?name +)?["']?([\w.$-]+)""",
    r"\b(?:useradd|adduser) (?:[^;&|]* )?([a-z_][\w.-]*) *(?:$|[;&|])",
)
"""Each captures the name from a command as it was typed. These also fit the ordinary accounts that are no sign."""
PACKS = either(
    r"\bcompress-archive\b|\b(?:7za?|rar) a\b|\btar -?\w*c\w*f|\bzip -r|\bmakecab\b|\b(?:mysql|pg_|mongo)dump\b"
)
RUNS_ELSEWHERE = either(
    r"/node:.*\bcall create|\b(?:sc|at) \\\\\S+ (?:create|config)|\bschtasks\b.*/create.* /s |\btscon\b.*/dest",
    r"gettypefrom(?:progid|clsid)\([^)]*,|\bp[sa]exec\w* .*(?:\\\\|-s\b)",
)
REACHES_OUT = either(
    r"\bwinrs\b|\bcall create\b|\binvoke-(?:wmi|cim)method\b.*\bcreate|\b(?:x?copy|move|net1? use)\b.*\\(?:admin|c)\$",
    words("dir get-childitem tree") + ".*" + near(SHARE, r"\s(?:/s|-recurse)\b"),
)
LEAVES_OUTPUT = either(
    r">\s*(?:\\\\(?:\.\\pipe|127\.0\.0\.1|localhost|[^\\]+\\(?:admin|c)\$)|\S*\\temp\\[^\\\s]+\.tmp\b|\S*\\__output)"
)
"""Where a remote tool leaves a command's output, to fetch it afterwards."""

# Where the platforms keep their secrets.
PASSWORD_STORES = either(
    rf"\blsass|comsvcs|\bhk\w+\\(?:sam|security|system){_END}|\\config\\(?:sam|security)\b|\bntds(?:\.dit|util)|\.kirbi\b"
)
SAVED_SECRETS = either(
    rf"/etc/g?shadow|\bid_(?:rsa|ed\w*){_END}|\.aws.credentials|\\login data|logins\.json|\bkey[34]\.db|\.kdbx\b",
    r"\\microsoft\\(?:credentials|protect)\b|\bunattend\.xml|cpassword",
)
LISTS_SECRETS = either(
    r"key=clear|\b(?:cmdkey|vaultcmd) /list|passwordvault|-exportpfx|\b(?:findstr|reg query|select-string)\b.*passw",
    r"\bgrep -\w*r\b.*passw",
)
HASH_OR_TICKET = either(r"kerberosrequestorsecuritytoken|\s/(?:ntlm|rc4|aes256|krbtgt|ticket):|\s-hashes\s")
SHADOW_COPY = either(r"\bcreate shadow\b|shadowcopy\b.*\bcreate|\bdiskshadow\b|harddiskvolumeshadowcopy")

# What starts by itself. Installers write to the first two all the time, and hardly anything writes to the third.
AUTOSTART = either(
    r"\\currentversion\\(?:policies\\explorer\\)?run(?:once(?:ex)?)?\b|\\programs\\startup\\",
    r"\\services\\[^\\]+\b.*(?:imagepath|failurecommand|servicedll)\b|/etc/(?:cron|rc\.local)|/var/spool/cron",
)
COM_SERVERS = r"classes\\clsid\\.*(?:inprocserver32|treatas|scriptleturl)"
HOOKS = either(
    r"\\image file execution options\\.*debugger|\\silentprocessexit\\|\\winlogon\b.*\b(?:shell|userinit)\b",
    r"app(?:init_|cert)dlls|userinitmprlogonscript|\\lsa\b.*(?:security|authentication|notification) packages",
    r"\\print\\monitors\\.*driver|\\microsoft\\netsh\b|bootexecute|\\cryptography\\.*(?:cryptsipdll|providers\\trust)",
    r"serverlevelplugindll|cor_profiler|\\timeproviders\\.*dllname|\\office test\\|\\environment\\windir",
    r"\\ports\\[a-z]:.*\.dll|profile\.ps1|authorized_keys|/etc/(?:ld\.so\.preload|sudoers|passwd)",
    r"(?:_classes|(?:hkcu|hku)\S*\\classes)\\(?:ms-settings|mscfile|exefile|folder|launcher\.\w+)\\shell\\\w+\\command",
    rf"\\{are.AT_THE_LOGON_SCREEN}\b",
)
ADDS_A_HOOK = either(
    r"\bnetsh\b.*\badd helper|add-printerport\b.*\.dll|/serverlevelplugindll|\bchmod u?\+s\b|\bsetcap\b.*setuid",
    near(r"(?:(?:commandline|activescript)eventconsumer|filtertoconsumerbinding)", r"\b(?:create|set-wmi|new-cim|put)"),
)

# What defends a machine, and what would restore it.
GUARDS = words(
    r"eventlog sysmon\w* windefend wd(?:nis|filter|boot)\w* msmpeng sense mpssvc wscsvc auditd rsyslog firewalld"
    r" apparmor csagent csfalcon\w* sentinelagent sophos\w* splunkforwarder winlogbeat elastic-agent wazuh\S*"
)
GUARDS_TOOLS = words(r"wevtutil nteventlog auditpol fltmc sysmon\w* fsutil.usn")
BLINDS = either(
    r"\b(?:set|add)-mppreference\b.*(?:-disable\w+[ :](?:\$?true|1)|-exclusion| disabled?\b|action (?:6|9|allow))",
    r"-removedefinitions|\bwevtutil (?:sl|set-log)\b.*/(?:e:false|lfn)|\bauditctl -(?:d|e ?0)\s*$|cleareventlog",
)
SWITCHES = either(
    r"uselogoncredential|disablerestrictedadmin|localaccounttokenfilterpolicy|\benablelua\b|runasppl|\\control\\minint",
    r"windows defender\\.*(?:disable|exclusions)|enable(?:scriptblock|module)logging|processcreationincludecmdline",
    r"\betwenabled|complus_etw|\\amsi\\providers|fdenytsconnections|specialaccounts\\userlist|dsrmadminlogonbehavior",
    rf"\\services\\{GUARDS}.*\bstart\b|\\autologger\\eventlog|\baccessvbom|vbawarnings|\\rdp-tcp\b.*(?:userauth|portnumber)",
    r"lmcompatibilitylevel|restrictsendingntlm|ntlmminclientsec|consentpromptbehavioradmin|\\drivers\\etc\\hosts\b",
    r"\\terminal services\b.*\bshadow\b|enablefirewall|lsacfgflags|enablevirtualizationbasedsecurity|nolmhash",
    r"\\policies\\system\b.*disable(?:taskmgr|registrytools|cmd)|\\winevt\\channels\\\S*(?:sysmon|defender|powershell)",
)
LOWERS_A_WALL = either(
    r"firewall\b.*(?:state off|mode[= ]disable)|netfirewallprofile\b.*-enabled \$?false|\bufw disable|\bsetenforce 0",
    r"\bbcdedit\b.*(?:safeboot|testsigning on|nointegritychecks on)",
)
OPENS_A_PORT = either(r"firewall (?:add|set) (?:rule|allowedprogram|portopening)|new-netfirewallrule")
UNDOES_RECOVERY = either(
    r"\bdelete (?:shadows|catalog|(?:systemstate)?backup)\b|shadowcopy\b.*\b(?:delete|remove)|resize shadowstorage",
    r"recoveryenabled no|ignoreallfailures",
)
COVERS_TRACKS = either(
    r"(?:\b(?:rm|del|remove-item|shred|truncate|unset)\b|>)[^|;]*(?:_history\b|histfile|/var/log/(?:auth|secure|[wb]tmp|audit))",
    r"\bhistory -c|histfile=/dev/null|savenothing|\]::set\w+time|\.(?:creation|lastwrite)time ?= |\bcipher /w",
)

# The platforms' own ways to ask about a machine, its accounts and its network.
QUESTIONS = (
    r"(?-u:\b)(?:whoami|systeminfo|ipconfig|ifconfig|netstat|tasklist|nltest|quser|qwinsta|klist|gpresult|dsquery"
    r"|setspn|nbtstat|net1? (?:user|group|localgroup|view|share|accounts|session|config|time)|arp -a|route print"
    r"|query (?:user|session)|wmic (?:qfe|useraccount|group|share|startup)|auditpol /get|netsh (?:adv)?firewall show"
    r"|get-(?:ad(?:user|computer|group|domain|forest)|local(?:user|group)|smbshare|nettcpconnection)\w*|uname -a"
    r"|sudo -l|cat /etc/(?:passwd|group|issue)|crontab -l|lastlog|getent passwd|ip (?:a|addr|route|neigh)|ss -\w+"
    r"|ps (?:aux|-ef))(?-u:\b)|(?:^|[;&|] ?|-c )(?:id|w|who|hostname)\s*(?:$|[;&|])"
)
ASKS_OF_ACCOUNTS = either(
    r"\bnet1? (?:user|group|view|accounts)\b.*/do|\bget-(?:ad|local)groupmember\b.*admin|\bnet1? localgroup admin",
    r"getcurrent(?:forest|domain)\(|adsisearcher",
)
HIGHEST_RIGHTS = either(
    r"(?:domain|enterprise|schema) admins|domain_trusts|/dclist|\bsetspn\b.*[-/]q\b|serviceprincipalname=\*",
    r"\bget-adtrust\b|getalltrustrelationships|admincount=1|\bfind / .*-perm",
)
