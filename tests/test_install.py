"""Outwood on other people's machines."""

import os
import re
import subprocess
import sys
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
from conftest import ROOT

pytestmark = pytest.mark.slow


def test_the_readmes_commands_run_from_a_wheel_and_from_git(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    lines = re.findall(r"^outwood .*", (ROOT / "README.md").read_text(), re.M)
    demo, hunt, review = (f"env/bin/{line}".split() for line in lines)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--quiet", "--no-compile", *tmp_path.glob("*.whl"))
    assert "synthetic" in run(*demo)
    run("env/bin/pip", "install", "--quiet", "--no-compile", "--no-deps", "--force-reinstall", f"git+{ROOT.as_uri()}")
    assert "Beacon" in run(*hunt) and "Beacon" in (tmp_path / "report.html").read_text()
    with subprocess.Popen(review, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
            assert b"Beacon" in browser.open(re.search(r"http\S+", server.stdout.readline())[0]).read()
        finally:
            server.terminate()


def test_the_kernels_run_on_a_processor_with_no_extensions(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "tests/test_forest.py", "tests/test_lof.py"]
    assert subprocess.run(command, cwd=ROOT, env=os.environ | plain).returncode == 0
