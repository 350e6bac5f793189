"""The innocent things that only one or two machines of a fleet do in a week: most of what is rare in a real one.

Software is chosen by Zipf's law from a large catalogue. People install things, developers build them, and
administrators type whatever the day needs. Much of it is what rules are written to catch.
"""

import numpy as np

from outwood.common.units import DAY, HOUR
from outwood.demo.fleet import (
    CHROME,
    CMD,
    EDITOR,
    EXPLORER,
    LSASS,
    POWERSHELL,
    PROGRAMS,
    SERVICES,
    SVCHOST,
    SYSTEM32,
    THE_SYSTEM,
    WORDS,
    encoded,
)  # fmt: skip

PRODUCTS, PRODUCTS_A_MACHINE, INSTALLS_A_DAY = 800, 12, 0.2
DEVELOPERS, ADMINISTRATORS, TINKERERS = 0.1, 0.04, 0.15
SYLLABLES = [first + second for first in "bdfklmnprstvz" for second in "aeiou"]
HOME, RUN = "C:\\Users\\{user}\\", "\\Software\\Microsoft\\Windows\\CurrentVersion\\Run\\{name}"
TEMP, FOLDER = HOME + "AppData\\Local\\Temp\\", PROGRAMS + "{name}\\"
HOMES = (
    *[FOLDER] * 4, "C:\\Program Files (x86)\\{name}\\{version}\\", HOME + "AppData\\Local\\{name}\\app-{version}\\",
    HOME + "AppData\\Roaming\\{name}\\bin\\", "C:\\ProgramData\\{name}\\{version}\\", "C:\\{name}\\",
    "\\\\files\\apps\\{name}\\",
)  # fmt: skip
SELDOM_USED = """
    mspaint snippingtool mstsc taskmgr werfault dxdiag cleanmgr defrag msinfo32 charmap magnify osk dism sfc wusa
    compattelrunner devicecensus dsregcmd drvinst pnputil printui wermgr wsqmcons sdclt slui musnotification usoclient
    mrt rstrui perfmon resmon eventvwr mmc msdt fsquirt displayswitch dccw isoburn lpremove mdsched optionalfeatures
    presentationsettings recdisc sndvol tabcal utilman wfs wiaacmgr winsat odbcad32 verclsid openwith credwiz certreq
""".split()  # noqa: SIM905

# A step is a program and its arguments, or an event's number and its fields. A list holds the steps of the one before.
OF_SOFTWARE = (
    ("{home}{name}helper.exe", "--type={word} --id={n}"),
    ("{home}crashpad_handler.exe", "--database=" + TEMP + "{name} --url=https://{name}.example/{word} --pid={n}"),
    ("{home}update.exe", "--check https://{name}.example/{version}"),
    (CMD, '/c "{home}{word}.bat"'),
    (CMD, "/d /s /c wmic csproduct get uuid"),
    (CMD, "/c tasklist | findstr {name}"),
    ("reg", "query HKLM\\Software\\Microsoft\\Cryptography /v MachineGuid"),
    (POWERSHELL, '-NoProfile -NonInteractive -Command "Get-CimInstance Win32_VideoController | Select {word}"'),
    (POWERSHELL, "-NoProfile -ExecutionPolicy Bypass -EncodedCommand {encoded}"),
    ("rundll32", '"{home}{word}.dll",Notify {n}'),
    ("{home}jre\\bin\\java.exe", "-Xmx2g -cp " + "{home}lib\\{word}.jar;" * 15 + " com.{name}.Main"),
    (3, {"Initiated": "true", "DestinationIp": "10.0.9.9", "DestinationPort": "{n}"}),
)  # fmt: skip
OF_INSTALLERS = (
    ("taskkill", "/f /im {name}.exe"),
    ("msiexec", "/i " + TEMP + "{name}.msi /qn"),
    ("regsvr32", '/s "' + FOLDER + '{word}.dll"'),
    ("rundll32", TEMP + "{name}.dll,Install"),
    ("sc", 'create {name} binPath= "' + FOLDER + 'service.exe" start= auto'),
    ("net", "stop {name}"),
    ("schtasks", '/create /f /tn {name} /tr "' + FOLDER + 'update.exe" /sc daily'),
    ("netsh", 'advfirewall firewall add rule name={name} dir=in action=allow program="' + FOLDER + '{name}.exe"'),
    ("icacls", "C:\\ProgramData\\{name} /grant Users:M"),
    (CMD, "/c " + TEMP + "{word}.bat"),
    (CMD, '/c ping 127.0.0.1 -n 3 > nul & del "' + TEMP + '{name}.exe"'),
    ("cscript", "//nologo " + TEMP + "{name}\\{word}.vbs"),
    (POWERSHELL, "-ExecutionPolicy Bypass -WindowStyle Hidden -File " + TEMP + "{name}\\{word}.ps1"),
    (TEMP + "vcredist_x64.exe", "/install /quiet"),
    (13, {"TargetObject": "HKU\\S-1-5-21-1-2-3-1001" + RUN, "Details": "{home}{name}.exe"}),
    (13, {"TargetObject": "HKLM" + RUN, "Details": FOLDER + "tray.exe"}),
    (11, {"TargetFilename": TEMP + "{word}.dll"}),
    (11, {"TargetFilename": SYSTEM32 + "drivers\\{name}.sys"}),
    (11, {"TargetFilename": FOLDER + "{name}.exe"}),
)  # fmt: skip
OF_DEVELOPERS = (
    ("C:\\src\\{name}\\bin\\Debug\\{name}.exe", "--{word} {n}"),
    (HOME + "source\\{name}\\target\\debug\\build-{word}.exe", ""),
    (TEMP + "go-build{n}\\b001\\{word}.test.exe", "-test.v"),
    ("C:\\Windows\\Microsoft.NET\\Framework64\\v4.0.30319\\MSBuild.exe", HOME + "source\\{name}\\{word}.csproj",
     [(CMD, "/Q /D /C " + TEMP + "tmp{n}.exec.cmd")]),
    (PROGRAMS + "nodejs\\node.exe", "npm-cli.js run {word}", [(CMD, '/d /s /c "{word} --{word} && {name} build"')]),
    (HOME + "source\\{name}\\.venv\\Scripts\\python.exe", "-m pip install {word}"),
    (HOME + "source\\{name}\\.venv\\Scripts\\python.exe", "-m http.server {n}"),
    (PROGRAMS + "Git\\bin\\bash.exe", '-c "grep -r {word} . | sort > {word}.txt"'),
    ("curl", "-s http://10.0.8.{small}:8080/{word}"),
    ("curl", "-L -o " + HOME + "Downloads\\{name}.zip https://{name}.example/{version}.zip"),
    ("OpenSSH\\ssh", "-L 5432:{word}:5432 {user}@{name}"),
    ("netstat", "-ano"),
    ("taskkill", "/f /pid {n}"),
    ("certutil", "-hashfile {name}.zip SHA256"),
    ("tar", "-czf " + TEMP + "{word}.tgz {word}"),
)  # fmt: skip
OF_ADMINISTRATORS = (
    (POWERSHELL, "-ExecutionPolicy Bypass -File " + HOME + "Documents\\{word}-{word}.ps1 -Computer {name}"),
    (POWERSHELL, "-Command \"Get-ADUser -Filter * -Properties {word} | Export-Csv C:\\Temp\\{word}.csv\""),
    (POWERSHELL, '-Command "Invoke-Command {name} -ScriptBlock (Get-Command {word}.ps1).ScriptBlock"'),
    (POWERSHELL, '-Command "Get-WinEvent -LogName Security -ComputerName {name} | Select -First {small}"'),
    ("C:\\Tools\\PsExec.exe", "\\\\{name} gpupdate /force"),
    ("C:\\Tools\\{name}.exe", "/{word}"),
    ("sc", "\\\\{name} query {word}"),
    ("schtasks", "/query /s {name}"),
    ("robocopy", "\\\\files\\{word} \\\\{name}\\c$\\{word} /mir"),
    ("net", "group {word} /domain"),
    ("nltest", "/dsgetdc:corp"),
    ("wbem\\wmic", "/node:{name} product get name"),
    ("wevtutil", "epl System C:\\Temp\\{name}.evtx"),
    ("mstsc", "/v:10.0.1.{small}"),
    ("nslookup", "{name}"),
)  # fmt: skip
AT_A_PROMPT = (
    "Get-ADUser {name} -Properties *", "Get-ADGroupMember {word}", "Get-Service {name} | Restart-Service",
    "Enter-PSSession {name}", "Get-ChildItem \\\\files\\{word} | Sort-Object Length",
    "Test-NetConnection {name} -Port {n}",
    "Get-Process | Sort-Object CPU | Select -First {small}", "Import-Csv {word}.csv | ForEach-Object Name", "cd {word}",
    "Set-ItemProperty HKCU:\\Software\\{name} -Name {word} -Value 1", "Remove-Item C:\\Temp\\{word} -Recurse",
    "Invoke-RestMethod https://{name}.example/api/{word}", "Get-NetFirewallRule -DisplayName {name}", "prompt",
    "Install-Module {name} -Scope CurrentUser", "Get-EventLog System -Newest {small}", "Expand-Archive {name}.zip",
)  # fmt: skip
# What the help desk types on somebody else's machine.
OF_REPAIRS = (
    ("ipconfig", "/all"), ("ipconfig", "/flushdns"), ("gpresult", "/r"), ("gpupdate", "/force"), ("whoami", "/groups"),
    ("klist", "purge"), ("sfc", "/scannow"), ("net", "stop spooler"), ("net", "use p: \\\\files\\{word}"),
    ("netsh", "winsock reset"), ("w32tm", "/resync"), ("reg", "add HKLM\\Software\\{name} /v {word} /d 1 /f"),
    ("reg", "delete HKCU\\Software\\{name} /f"), ("sc", "config {name} start= disabled"), ("cmdkey", "/delete:{name}"),
    ("msiexec", "/i \\\\files\\apps\\{name}.msi"), ("C:\\Temp\\{name}.exe", "/s"), ("manage-bde", "-status"),
    ("net", "localgroup administrators"), ("cscript", SYSTEM32 + "slmgr.vbs /ato"),
)  # fmt: skip
OF_TINKERERS = (
    (HOME + "Desktop\\{name}.exe", ""), (HOME + "Downloads\\{name}-{version}\\{name}.exe", ""), ("E:\\{name}.exe", ""),
    (TEMP + "Temp1_{name}.zip\\{name}.exe", ""), ("wscript", HOME + "Desktop\\{word}.vbs"),
    (CMD, "/c " + HOME + "Desktop\\{word}.bat", [("xcopy", "{word} \\\\files\\{word} /s")]),
    ("rundll32", "shell32.dll,OpenAs_RunDLL " + HOME + "Downloads\\{word}.{name}"), ("hh", FOLDER + "{word}.chm"),
    ("notepad", HOME + "Documents\\{word}.txt"), ("control", "/name Microsoft.{word}"),
)  # fmt: skip
OF_TASKS = (
    (POWERSHELL, "-NoProfile -WindowStyle Hidden -File C:\\Scripts\\{name}.ps1"),
    (CMD, "/c C:\\Jobs\\{name}.bat > C:\\Temp\\{name}.log 2>&1",
     [(PROGRAMS + "7-Zip\\7z.exe", "a D:\\{name}.7z {name}")]),
    ("forfiles", '/p D:\\{name} /d -30 /c "cmd /c del @path"'),
    ("cscript", "C:\\ProgramData\\{name}\\{name}.vbs"),
)  # fmt: skip


class Tail:
    def __init__(self, fleet):
        self.fleet, self.random = fleet, np.random.default_rng([fleet.seed, 6])
        self.products = [{"name": self.name(), "home": self.one(HOMES)} for _ in range(PRODUCTS)]

    def one(self, choices):
        return choices[self.random.integers(len(choices))]

    def some(self, choices, mean):
        return [self.one(choices) for _ in range(self.random.poisson(mean))]

    def popular(self, choices):
        return choices[int(len(choices) ** self.random.random()) - 1]

    def name(self):
        return "".join(self.one(SYLLABLES) for _ in range(3))

    def running(self, machine, program, user=""):
        second = self.random.integers(self.fleet.days) * DAY + self.random.uniform(8, 18) * HOUR
        return self.fleet.running(machine, program, second, user)

    def do(self, process, steps, product=None):
        for what, details, *below in steps:
            words = {
                "user": process.machine.replace("pc", "user"), "word": self.one(WORDS), "name": self.name(),
                "n": self.random.integers(1024, 60_000), "small": self.random.integers(2, 250),
                "version": ".".join(map(str, self.random.integers(0, 20, 3))), "home": FOLDER,
            } | (product or {})  # fmt: skip
            words |= {"home": words["home"].format_map(words), "encoded": encoded(f"Get-Item HKCU:\\{words['name']}")}
            if isinstance(what, int):
                process.log(what, **{field: text.format_map(words) for field, text in details.items()})
                continue
            program = what.format_map(words) if what.endswith(".exe") else f"{SYSTEM32}{what}.exe"
            child = process.start(program, arguments := details.format_map(words))
            if program == POWERSHELL:
                given = arguments.partition("-Command ")[2].strip('"')
                for script in [given] if given else self.some(AT_A_PROMPT, 3):
                    block = script if given else script.format_map(words)
                    child.log(4104, SourceName="Microsoft-Windows-PowerShell", ScriptBlockText=block)
            self.do(child, *below or [()], product)

    def software(self, machine):
        for product in (self.popular(self.products) for _ in range(PRODUCTS_A_MACHINE)):
            # A product does the same few things wherever it runs.
            own = np.random.default_rng(list(product["name"].encode()))
            steps = [each for each in OF_SOFTWARE if own.random() < 0.12]
            product = product | {"version": f"{own.integers(20)}.{self.random.integers(3)}", "word": own.choice(WORDS)}
            for _ in range(self.random.geometric(2 / (2 + self.fleet.days))):
                self.do(self.running(machine, EXPLORER), [("{home}{name}.exe", "", steps)], product)
        for _ in range(self.fleet.days):
            self.do(self.running(machine, self.one([EXPLORER, SVCHOST])), [(self.popular(SELDOM_USED), "")])

    def installs(self, machine):
        for product in self.some(self.products, INSTALLS_A_DAY * self.fleet.days):
            unpacked = (TEMP + "is-{n}.tmp\\{name}-setup.tmp.exe", "/SL5=${n}", self.some(OF_INSTALLERS, 3))
            parent, user, program = self.one([
                (EXPLORER, "", HOME + "Downloads\\{name}-{version}.exe"), (CHROME, "", HOME + "Downloads\\{name}.exe"),
                (PROGRAMS + product["name"] + "\\update.exe", "", TEMP + "{name}-{version}.exe"),
                (SERVICES, THE_SYSTEM, "C:\\Windows\\Temp\\{name}\\setup.exe"),
            ])  # fmt: skip
            steps = self.one([[unpacked], unpacked[2]])
            self.do(self.running(machine, parent, user), [(program, "", steps)], product)

    def sittings(self, machine, parent, steps, daily, length):
        for _ in range(self.random.poisson(daily * self.fleet.days)):
            self.do(self.running(machine, parent), [(self.one([CMD, POWERSHELL]), "", self.some(steps, length))])

    def live(self, machine):
        self.software(machine)
        self.installs(machine)
        self.sittings(machine, EXPLORER, OF_REPAIRS, 0.03, 4)
        developer, administrator, tinkerer, has_task, has_scanner, is_managed = self.random.random(6)
        if developer < DEVELOPERS:
            self.sittings(machine, EDITOR.format(user=machine.replace("pc", "user")), OF_DEVELOPERS, 3, 5)
        if administrator < ADMINISTRATORS:
            self.sittings(machine, EXPLORER, OF_ADMINISTRATORS, 3, 4)
        for step in self.some(OF_TINKERERS, self.fleet.days * (0.6 if tinkerer < TINKERERS else 0.05)):
            self.do(self.running(machine, EXPLORER), [step])
        task, own = self.one(OF_TASKS), {"name": self.name()}
        for _ in range(self.one([1, self.fleet.days]) * (has_task < 0.15)):
            self.do(self.running(machine, SVCHOST, THE_SYSTEM), [task], own)
        if has_scanner < 0.05:
            self.running(machine, PROGRAMS + f"{self.name()}\\scan.exe").log(
                10, TargetImage=LSASS, GrantedAccess="0x1410"
            )
        if is_managed < 0.04:
            self.do(self.running(machine, SYSTEM32 + "wsmprovhost.exe"), self.some(OF_REPAIRS, 2))


def with_long_tail(fleet):
    tail = Tail(fleet)
    for machine in fleet.machines:
        tail.live(machine)
    return fleet
