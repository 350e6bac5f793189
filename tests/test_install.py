"""Outwood on other people's machines."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT

pytestmark = pytest.mark.slow


def test_copies_installed_from_a_wheel_and_from_git_run(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--quiet", "--no-compile", *tmp_path.glob("*.whl"))
    assert "synthetic" in run("env/bin/outwood", "demo", "--folder", "demo")
    run("env/bin/pip", "install", "--quiet", "--no-compile", "--no-deps", "--force-reinstall", f"git+{ROOT.as_uri()}")
    assert "Beacon" in run("env/bin/outwood", "hunt", "demo/zeek")


def test_the_kernels_run_on_a_processor_with_no_extensions(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "tests/test_forest.py", "tests/test_lof.py"]
    assert subprocess.run(command, cwd=ROOT, env=os.environ | plain).returncode == 0
