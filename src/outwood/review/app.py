"""What a review answers, and to whom."""

import re
import secrets
from collections.abc import Sequence

import polars as pl
from flask import Flask, Response, abort, redirect, request
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as AnyResponse

from outwood.engines.result import Hunt
from outwood.errors import InputError
from outwood.outputs.indicators import indicators_as
from outwood.outputs.records import records_as_csv
from outwood.review.decisions import Decisions
from outwood.review.pages import Pages
from outwood.review.pivot.index import Pivot
from outwood.review.pivot.timeline import USUAL_WINDOW, timeline
from outwood.review.records import Records
from outwood.review.selection import Selection

# Any other name may be a stranger's, pointed at this machine. The port is free, for the sake of SSH tunnels.
OWN_NAMES = ["127.0.0.1", "localhost"]
LARGEST_REQUEST = 64 * 1024
IN_A_FORM = {"around": "The time", "window": "The window"}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, browsers would withhold the Origin of our own forms too.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def review_app(
    result: Hunt, token: str, command: Sequence[str] = ("outwood", "hunt", "PATH"), paths: Sequence[str] | None = None
) -> Flask:
    """The token starts every path. A cookie would be sent to every other port of this machine as well."""
    app, home = Flask(__name__, static_folder=None), f"/{token}/"
    app.config.update(TRUSTED_HOSTS=OWN_NAMES, MAX_CONTENT_LENGTH=LARGEST_REQUEST)
    _guard(app, home)
    pivot, decisions = Pivot(result, paths), Decisions(result)
    records = Records(result, pivot)
    pages = Pages(result, command, home, records, decisions)
    _serve_stories(app, home, pages)
    _serve_records(app, home, pages, pivot, records)

    @app.get(f"{home}around")
    def around() -> str:
        time, what = request.args.get("time", ""), request.args.get("what", "").strip()
        window = request.args.get("window") or USUAL_WINDOW
        try:
            told = timeline(pivot, time, what or None, window, result.ranking.scene.settings.date_order)
        except InputError as error:
            sentence = re.sub(r"^--(around|window)", lambda option: IN_A_FORM[option[1]], str(error))
            raise InputError(sentence.replace("as in --around", "as in")) from None
        return pages.timeline(told, what, window)

    @app.get(f"{home}indicators.<any(csv, json):form>")
    def indicators(form: str) -> Response:
        if not result.scope or result.mask.key:
            abort(404)
        return _download(indicators_as(f".{form}", result.scope), "text/plain", f"outwood-indicators.{form}")

    @app.get(f"{home}decided")
    def decided() -> str:
        return pages.decided()

    @app.post(f"{home}mark/<finding>")
    def mark(finding: str) -> AnyResponse:
        verdict, why = request.form.get("verdict", ""), request.form.get("why", "").strip()
        if verdict == "undo":
            decisions.undo(finding, why)
        else:
            decisions.mark(records.findings.get(finding) or abort(404), verdict, why)
        if "decided" in request.form or finding not in records.findings:
            return redirect(f"{home}decided", 303)
        return redirect(pages.finding_link(finding, request.form.get("story", type=int)), 303)

    @app.errorhandler(Exception)
    def failed(error: Exception) -> Response | tuple[str, int]:
        if isinstance(error, HTTPException):
            # These reach strangers too, so they are no page: a page's links hold the token.
            return Response(f"{error.description}\n", error.code, mimetype="text/plain")
        if isinstance(error, InputError):
            return pages.problem(str(error)), 400
        # An error may quote the logs.
        detail = "" if result.mask.key else f" ({error})"
        return pages.problem(f"An unexpected {type(error).__name__} stopped this request{detail}."), 500

    return app


def _serve_stories(app: Flask, home: str, pages: Pages) -> None:
    @app.get(home)
    def report() -> str:
        return pages.report()

    @app.get(f"{home}report.html")
    def offline() -> Response:
        return _download(pages.offline(), "text/html", "outwood-report.html")

    @app.get(f"{home}story/<int:rank>")
    def story(rank: int) -> str:
        return pages.report(rank) if rank in pages.stories else abort(404)

    @app.get(f"{home}story/<int:rank>.zip")
    def export(rank: int) -> Response:
        if rank not in pages.stories:
            abort(404)
        return _download(pages.export(rank), "application/zip", f"outwood-story-{rank}.zip")


def _serve_records(app: Flask, home: str, pages: Pages, pivot: Pivot, records: Records) -> None:
    def first_row() -> int:
        return min(max(request.args.get("from", 0, type=int), 0), 2**31)

    @app.get(f"{home}show")
    def show() -> str:
        what = request.args.get("what", "").strip()
        return pages.profile(pivot.profile(what), what, pivot.machine(what))

    @app.get(f"{home}records")
    def browse() -> str:
        return pages.records(Selection.of(request.args), first_row())

    @app.get(f"{home}records.csv")
    def download() -> Response:
        selection = Selection.of(request.args)
        is_table = selection.log or selection.finding
        rows = records.selected(selection, as_logged=True) if is_table else pivot.records(selection.what)
        return _download(records_as_csv(rows.cast({pl.Categorical: pl.String})), "text/csv", "outwood-records.csv")

    @app.get(f"{home}count")
    def count() -> str:
        selection, field = Selection.of(request.args), request.args.get("by", "")
        if not selection.log and not selection.finding:
            # One menu lists the fields of several kinds of event.
            log, _, field = field.partition("/")
            selection = selection.but(log=log)
        return pages.counts(selection, field, first_row(), "commonest" in request.args)


def _guard(app: Flask, home: str) -> None:
    @app.before_request
    def admit() -> None:
        # Reading the host refuses one that is not trusted.
        own = f"http://{request.host}"
        if not secrets.compare_digest(f"{request.path}/"[: len(home)].encode(), home.encode()):
            abort(403, "Open the whole address that outwood review printed. It changes with every run.")
        if request.headers.get("Origin", own if request.method in ("GET", "HEAD") else None) != own:
            abort(403, "Only the review's own pages may ask for this.")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response


def _download(content: str | bytes, kind: str, name: str) -> Response:
    return Response(content, mimetype=kind, headers={"Content-Disposition": f"attachment; filename={name}"})
