"""The commands of docs/daily.md, run by unprivileged accounts from a read-only install.

The accounts are bare numbers, so nothing is left on the machine. The test stands in for pip, useradd, sudo, cron and
systemd, and gives each command the account and the environment that they would.
"""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import pytest
from conftest import ROOT
from small_network import Network

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="Only root on Linux can act as others."),
]

IDS = {"zeek": 61_001, "outwood": 61_002, "stranger": 61_003}
CRON_PATH = "/usr/bin:/bin"
RECIPES = (ROOT / "docs/daily.md").read_text().partition("## On a schedule")[2]


def reachable(folder, copy, *unwanted):
    """The folder, or a copy of it if it lies where others cannot go, as in root's home."""
    if all(place.stat().st_mode & 0o001 for place in (folder.resolve(), *folder.resolve().parents)):
        return folder

    def link_or_copy(source, target):
        (os.link if Path(source).stat().st_dev == copy.parent.stat().st_dev else shutil.copy2)(source, target)

    return shutil.copytree(folder, copy, True, shutil.ignore_patterns(*unwanted), link_or_copy)


@pytest.fixture(scope="module")
def machine():
    """A folder that stands for /, with Outwood installed in it by root."""
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        (root := Path(folder)).chmod(0o755)
        (install := root / "opt/outwood/bin").mkdir(parents=True)
        python = reachable(Path(sys.base_prefix), root / "python", "site-packages", "test")
        packages = reachable(Path(sysconfig.get_path("purelib")), root / "packages", "pyspark", "playwright")
        shutil.copytree(ROOT / "src", root / "src", ignore=shutil.ignore_patterns("__pycache__"))
        subprocess.run(["chmod", "-R", "a+rX,go-w", root / "src"], check=True)
        (install / "outwood").write_text(
            f"#!/bin/sh\nexport PYTHONHOME={python} LD_LIBRARY_PATH={python}/lib PYTHONPATH={root}/src:{packages}\n"
            f'exec {python}/bin/python{sysconfig.get_python_version()} -S -P -m outwood "$@"\n'
        )
        (install / "outwood").chmod(0o755)
        (root / "admin").mkdir(0o700)
        yield root
    os.umask(umask)


def owned(folder, account, mode):
    folder.mkdir(parents=True)
    os.chown(folder, IDS[account], IDS[account])
    folder.chmod(mode)
    return folder


def start(command, account, groups=(), cwd="/", **environment):
    return subprocess.Popen(
        command, user=IDS[account], group=IDS[account], extra_groups=[IDS[group] for group in groups], cwd=cwd,
        env={"PATH": CRON_PATH, **environment}, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
    )  # fmt: skip


def finish(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return out


def test_the_cron_and_systemd_recipes_work_as_written(machine):
    recipes = re.sub(r"(?<!\w)/(?=opt/|var/)", f"{machine}/", RECIPES)
    home, group, account = re.search(r"useradd .*--home-dir (\S+) --groups (\S+) (\S+)", recipes).groups()
    home, logs = owned(Path(home), account, 0o755), owned(machine / "opt/zeek/logs", "zeek", 0o750)

    def zeek_writes(network, name):
        network.write(machine / "staged" / name)
        finish(start(["sh", "-c", f"umask 027; cp -r {machine}/staged/{name} {logs}"], "zeek"))

    def shell(user, command, cwd):
        return finish(start(["/bin/sh", "-c", command], user, [group], cwd, HOME=str(home)))

    def sudo(verb, finding=""):
        user, command = re.search(rf"^sudo -Hu (\S+) (\S+ {verb} .*)", recipes, re.MULTILINE).groups()
        # sudo keeps the working folder, which the account may be unable to read.
        return shell(user, re.sub(r"(?<=allow )\w+", finding, command), machine / "admin")

    def cron():
        *_, user, command = re.search(r"```crontab\n(.*)", recipes)[1].split(maxsplit=6)
        assert not re.search(r"(?<!\\)%", command), "cron ends a command at a bare %"
        return shell(user, command.replace(r"\%", "%"), home)

    for age in range(1, 8):
        zeek_writes(Network(seed=age, hosts=4).ordinary_life(), str(date.today() - timedelta(age)))
    assert "Learned from" in sudo("learn")

    attack = Network(seed=20)
    attack.scan("10.0.0.6", "10.0.0.7", ports=200)
    zeek_writes(attack, "current")
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(re.search(r"```ini\n(.*?)```", recipes, re.DOTALL)[1])
    command = shlex.split(unit["Service"]["ExecStart"])
    service, output = start(command, unit["Service"]["User"], [group], HOME=str(home)), Path(command[-1])
    try:
        deadline = time.monotonic() + 600
        while service.poll() is None and not (output.exists() and "port-scan" in output.read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.2)
    finally:
        service.terminate()
    finish(service)
    events = [json.loads(line)["finding_info"] for line in output.read_text().splitlines()]
    [scan] = [each["uid"] for each in events if each["types"] == ["port-scan"]]
    assert "Added to" in sudo("allow", scan)

    yesterday = logs / str(date.today() - timedelta(1))
    finish(start(["cp", logs / "current/conn.log", yesterday / "conn.late.log"], "zeek"))
    allowed = cron()
    assert (home / "yesterday.html").stat().st_size
    (home / ".config/outwood/settings.toml").unlink()
    assert scan in cron() and scan not in allowed
    assert start(["cat", home / "normal.baseline"], "zeek").wait() != 0


@pytest.mark.parametrize("home", [None, "admin"])
def test_a_hunt_needs_no_home_and_no_writable_install(machine, small, home):
    work = owned(machine / f"work-{home}", "stranger", 0o700)
    small.write(work / "logs")
    command = [machine / "opt/outwood/bin/outwood", "hunt", "logs", "--report", "report.html"]
    assert "Beacon" in finish(start(command, "stranger", cwd=work, **({"HOME": str(machine / home)} if home else {})))
    assert sorted(path.name for path in work.iterdir()) == ["logs", "report.html"]
