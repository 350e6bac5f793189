"""The manual's pages on findings, insiders and evaluation agree with the product."""

import re
import shlex
import tomllib

import pytest
import typer
from conftest import ROOT

from outwood import Settings
from outwood.analysis.catalogue import load_catalogue
from outwood.cli.main import app
from outwood.outliers.algorithms.spec import parse_spec
from outwood.settings import load_settings


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.fixture(scope="module")
def kinds():
    return {each.name for each in load_catalogue(Settings()).detections}


def test_findings_has_a_row_for_every_kind_and_no_other(kinds):
    assert set(re.findall(r"^\| `(.*?)` \|", page("findings.md"), re.M)) == kinds


def test_coverage_places_every_kind_once(kinds):
    rows = "".join(re.findall(r"^\|.*", page("coverage.md"), re.M))
    assert sorted(re.findall(r"`(.*?)`", rows)) == sorted(kinds)


def test_the_settings_for_ones_own_exports_are_valid():
    settings = load_settings(tomllib.loads(re.search(r"```toml\n(.*?)```", page("insiders.md"), re.S)[1]))
    assert settings.columns["http.url"] == "Destination" and settings.activities["USB inserted"] == "connect"


@pytest.mark.parametrize("name", ["evaluating.md", "insiders.md"])
def test_the_commands_parse(name):
    lines = re.findall(r"^outwood (.*)", page(name), re.M)
    assert lines
    for command, *arguments in map(shlex.split, lines):
        given = typer.main.get_command(app).commands[command].make_context(command, arguments).params
        for detector in given["detector"] if command == "evaluate" else ():
            parse_spec(detector)
