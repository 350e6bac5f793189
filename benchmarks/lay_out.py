"""Lays out batches of public samples, from clones of their repositories, as corpora for `samples.py`.

    python benchmarks/lay_out.py CLONES OUT benchmarks/batches/*.json

CLONES holds each repository as OWNER/NAME. A sample names its `repo`, `commit` and `paths`, where ARCHIVE!PATTERN
takes some of an archive's members. One with `between` keeps only the audit records of those days, and one with
`machines` only the JSON lines that those wrote. Packet captures need `suricata`, which reads them offline with no
rules, and 7z archives need `7z`.
"""

import gzip
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

CAPTURE = r"\.p?cap(ng)?(\.gz)?$"
PROTOCOLS = ["dns", "smtp", "ftp", "rdp", "smb", "dcerpc", "krb5", "quic", "dhcp", "ssh"]
EVE = {"enabled": True, "types": [{"http": {"extended": True}}, {"tls": {"extended": True}}, *PROTOCOLS, "flow"]}
SURICATA = {"outputs": [{"eve-log": EVE}], "app-layer": {"protocols": {"tls": {"ja3-fingerprints": True}}}}


def run(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout


def files_of(clone, commit, given, scratch):
    path, _, pattern = given.partition("!")
    (file := scratch / Path(path).name).write_bytes(run("git", "-C", clone, "show", f"{commit}:{path}"))
    if file.suffix == ".7z":
        run("7z", "x", f"-o{scratch / 'members'}", file)
    elif pattern:
        shutil.unpack_archive(file, scratch / "members")
    else:
        return [file]
    members = [
        each for each in sorted((scratch / "members").rglob("*")) if each.is_file() and "MACOSX" not in str(each)
    ]
    return [each for each in members if each.match(pattern or "*") or re.fullmatch(pattern, each.name)]


def as_eve(capture, scratch):
    if capture.suffix == ".gz":
        capture.write_bytes(gzip.decompress(capture.read_bytes()))
    logs = Path(tempfile.mkdtemp(dir=scratch))
    (settings := logs / "suricata.yaml").write_text(f"%YAML 1.1\n---\n{json.dumps(SURICATA)}")
    run("suricata", "-c", settings, "-r", capture, "-l", logs, "-k", "none", "--runmode=single", "--disable-detection")
    return logs / "eve.json"


def cut(file, first, after):
    day = pl.col("AuditData").str.extract(r'"CreationTime":"(.{10})')
    pl.read_csv(file, infer_schema=False).filter(day >= first, day < after).write_csv(file)


def keep_machines(file, machines):
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(each for each in lines if json.loads(each)["Hostname"].partition(".")[0] in machines))


def lay_out(sample, clones, folder):
    folder.mkdir(parents=True)
    for given in sample["paths"]:
        with tempfile.TemporaryDirectory() as scratch:
            for file in files_of(clones / sample["repo"], sample["commit"], given, Path(scratch)):
                log = as_eve(file, scratch) if re.search(CAPTURE, file.name) else file
                if "between" in sample:
                    cut(log, *sample["between"])
                if "machines" in sample:
                    keep_machines(log, sample["machines"])
                taken = (folder / log.name).exists()
                shutil.move(log, folder / (f"{len([*folder.iterdir()])}-" * taken + log.name))


if __name__ == "__main__":
    clones, out, *batches = map(Path, sys.argv[1:])
    for batch in batches:
        for name, sample in json.loads(batch.read_text()).items():
            lay_out(sample, clones, out / batch.stem / name)
        shutil.copy(batch, out / batch.stem / "answers.json")
