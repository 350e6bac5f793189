"""Renders a template into one file that needs nothing else."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from outwood.common import units
from outwood.common.storage.atomic import replacing
from outwood.common.storage.places import PathLike
from outwood.outputs.overwriting import check_report
from outwood.outputs.text import HEADINGS, printable, statuses, unread_line

# A log may hold a field of megabytes.
LONGEST_TEXT = 2000


def _shown(value: Any) -> Any:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value[:LONGEST_TEXT]) + "\u2026" * (len(value) > LONGEST_TEXT)


def render_page(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, finalize=_shown,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.filters |= {
        "counted": units.counted,
        "number": units.number,
        "whole": lambda text: escape("\n".join(map(printable, text.split("\n")))),
        "unread_line": unread_line,
        "statuses": statuses,
        "status_heading": HEADINGS.get,
    }
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    # The page's policy lets this one script run, and nothing be fetched.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(template).render(
        style=Markup(style), script=Markup(script), digest=digest, **context
    )


def save_page(page: str, path: PathLike) -> None:
    check_report(path)
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")
