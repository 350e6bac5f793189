"""`outwood query`."""

import os
import re
import sys
from contextlib import ExitStack
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from outwood.cli.exit_codes import fail_if_damaged
from outwood.cli.options import JUDGING, PRINTING, Options, taking, warn
from outwood.cli.progress import progress_bar
from outwood.errors import InputError

# No option has white space in its name, nor a second line.
COMMENTED = r"--(?:[^=\s]*\s|.*\n)"


class QueryCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """SQL may begin with a comment. After a space, that no longer looks like an option."""
        return super().parse_args(ctx, [" " * bool(re.match(COMMENTED, each)) + each for each in args])


@taking(*JUDGING, "pseudonymize")
def query(
    options: Options,
    sql: Annotated[
        str | None, typer.Argument(metavar="[SQL]", help="One SELECT. Without it, the tables and fields are listed.")
    ] = None,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="Logs, or the folder that `convert` made of them.")
    ] = None,
    output: Annotated[Literal["table", "csv", "json"], PRINTING] = "table",
) -> None:
    """Run SQL over the events, a table for each kind, and over the findings."""
    from outwood.review.query import printing
    from outwood.review.query.sql import connected, tables_used
    from outwood.review.query.tables import tables_of

    paths = paths or []
    # No query is a single word.
    if sql and (os.path.exists(sql) or (len(sql.split()) == 1 and "(" not in sql)):  # noqa: PTH110 (Path.exists can raise)
        paths, sql = [sql, *paths], None
    used = set() if sql is None else tables_used(sql)
    if sql and not paths:
        raise InputError("Give the logs to ask after the SQL, as in: outwood query 'SELECT count(*) FROM flow' logs/")
    keywords = {name: given for name, given in options.keywords().items() if name in (*JUDGING, "pseudonymize")}
    with ExitStack() as stack:
        with progress_bar() as progress:
            tables = stack.enter_context(tables_of(paths, keywords, "findings" in used, progress))
        warn(tables.warnings)
        connection = stack.enter_context(connected(tables, used))
        result = printing.fields_of(tables, connection) if sql is None else connection.sql(sql)
        if empty := sorted(name for name in used if tables.rows.get(name) == 0):
            filled = ", ".join(sorted(name for name, rows in tables.rows.items() if rows))
            warn([f"These logs have nothing for {' or '.join(empty)}; they fill {filled}."])
        if output == "csv":
            printing.print_csv(result, connection, sys.stdout)
        elif output == "json":
            printing.print_json(result, sys.stdout)
        elif sql is None:
            printing.print_fields(result, bool(paths), sys.stdout)
        elif not printing.print_table(result, sys.stdout):
            warn([f"This table holds the first {printing.MOST_IN_TABLE:,} rows; --format csv or json prints all."])
    fail_if_damaged(tables.damaged)
