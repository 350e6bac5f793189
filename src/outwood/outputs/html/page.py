"""Renders a template into one file that needs nothing else."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from outwood.common import units
from outwood.common.storage.atomic import replacing
from outwood.common.storage.places import PathLike
from outwood.outputs.overwriting import check_report
from outwood.outputs.text import HEADINGS, period, printable, statuses, unread_line

# A log may hold a field of megabytes.
LONGEST_TEXT = 2000
# As a sentence gives it.
TIME = re.compile(r"\b(\d{4}-\d\d-\d\d(?: (?:at )?\d\d:\d\d(?::\d\d)?)?)\b")


def _shown(value: Any) -> Any:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value[:LONGEST_TEXT]) + "\u2026" * (len(value) > LONGEST_TEXT)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, finalize=_shown,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.filters |= {
        "counted": units.counted,
        "number": units.number,
        "period": period,
        "split_at_times": TIME.split,
        "whole": lambda text: escape("\n".join(map(printable, text.split("\n")))),
        "unread_line": unread_line,
        "statuses": statuses,
        "status_heading": HEADINGS.get,
    }
    return environment


def render_page(template: str, **context: Any) -> str:
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    # The page's policy lets this one script run, and nothing be fetched.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _environment().get_template(template)
    return page.render(style=Markup(style), script=Markup(script), digest=digest, **context)


def save_page(page: str, path: PathLike) -> None:
    check_report(path)
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")
