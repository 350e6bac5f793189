"""Runs one SELECT on DuckDB, which may read the tables' files and nothing else."""

import json
import re
import secrets
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from outwood.errors import InputError
from outwood.logs.reading.converted_folder import TABLE_NAMES
from outwood.review.query.tables import Tables

OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
}
# DuckDB may write any file that it may read, and a SELECT can hold a COPY, or hand its text to a function. So only
# these parts of a query, and these functions that give a table, are let through.
READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "json_each", "json_tree")
ONLY_SELECT = "Give one SELECT statement; a query changes nothing, and uses no file but the events."
LONGEST_ERROR = 500
# DuckDB's own type for addresses is in an extension.
IN_NETWORK = r"""
CREATE MACRO _ipv4(address) AS CASE WHEN regexp_full_match(address, '\d{1,3}(\.\d{1,3}){3}')
    THEN list_reduce(TRY_CAST(string_split(address, '.') AS BIGINT[]), lambda high, low: high * 256 + low) END;
CREATE MACRO in_network(address, network) AS CASE
    WHEN NOT regexp_full_match(network, '\d{1,3}(\.\d{1,3}){3}/(3[0-2]|[12]?\d)')
    THEN error('in_network expects an IPv4 network, such as 10.0.0.0/8')
    ELSE coalesce(xor(_ipv4(address), _ipv4(split_part(network, '/', 1)))
        >> (32 - split_part(network, '/', 2)::INT) = 0, false)
END
"""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


@contextmanager
def sql_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException:
        raise InputError("A query can use no file but the events; give logs as a PATH, after the SQL.") from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        said = " ".join(str(error).split("\n\nLINE ")[0].split())[:LONGEST_ERROR]
        if "extension" in said:
            said = f"{said.partition(', but')[0].rstrip('.')}. Outwood loads no extension."
        elif re.search(r"Table with name|Referenced column", said):
            said = f"{said.rstrip('.')}{'.' * (not said.endswith('?'))} With no SQL, query lists the tables and fields."
        raise InputError(f"The query cannot be run. {said}") from None


def tables_used(sql: str) -> set[str]:
    """Refuses all but a plain query, before any log is read."""
    if re.search("[\ud800-\udfff]", sql):
        raise InputError("The query is not valid UTF-8.")
    with sql_errors(), duckdb.connect(config=OFFLINE | {"enable_external_access": False}) as connection:
        [(text,)] = connection.execute(f"SELECT json_serialize_sql({literal(sql)})").fetchall()
        tree = json.loads(text)
        if tree["error"] and tree.get("error_type") == "parser":
            raise duckdb.ParserException(f"Parser Error: {tree['error_message']}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise InputError(ONLY_SELECT + " A PIVOT must list its values, with IN." * ("pivot" in sql.lower()))
    nodes = list(_nodes(tree))
    if any(each["type"].endswith("_NODE") and each["type"] not in READING_NODES for each in nodes):
        raise InputError(ONLY_SELECT)
    for function in (each["function"].get("function_name", "") for each in nodes if each["type"] == "TABLE_FUNCTION"):
        if function.lower() not in TABLE_FUNCTIONS:
            raise InputError(
                f"A query cannot call {function}, since it uses no file but the events; it can read from the tables,"
                f" and from {', '.join(TABLE_FUNCTIONS)}."
            )
    named = {each["table_name"].lower() for each in nodes if each["type"] == "BASE_TABLE"}
    return {"logon" if each == "authentication" else each for each in named}


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield from [each] * isinstance(each.get("type"), str)
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


@contextmanager
def connected(tables: Tables, used: Set[str]) -> Iterator[duckdb.DuckDBPyConnection]:
    """With only the tables that are `used`. If one is unknown it has them all, so that it can suggest another."""
    wanted = used if used and used <= tables.files.keys() else tables.files.keys()
    with sql_errors(), duckdb.connect(config=OFFLINE) as connection:
        files = {
            name: [literal(_plain(part, tables.scratch)) for part in parts] for name, parts in tables.files.items()
        }
        connection.execute(
            f"""
            SET TimeZone = 'UTC';
            SET enable_progress_bar = false;
            SET python_enable_replacements = false;
            SET temp_directory = {literal(tables.scratch / "spill")};
            SET allowed_paths = [{", ".join(each for parts in files.values() for each in parts)}];
            SET enable_external_access = false;
            SET lock_configuration = true
            """
        )
        for name in wanted:
            source = f"read_parquet([{', '.join(files[name])}], union_by_name = true, hive_partitioning = false)"
            connection.execute(f"CREATE VIEW {quoted(name)} AS SELECT COLUMNS('^[^_].*') FROM {source}")
        # As the settings and `show` call it.
        if TABLE_NAMES["authentication"] in wanted:
            connection.execute(f"CREATE VIEW authentication AS FROM {TABLE_NAMES['authentication']}")
        connection.execute(IN_NETWORK)
        yield connection


def _plain(part: Path, scratch: Path) -> Path:
    """DuckDB takes these characters for wildcards, so such a file is reached by a link."""
    if not re.search(r"[*?\[\ud800-\udfff]", str(part)):
        return part
    (link := scratch / f"{secrets.token_hex(8)}.parquet").symlink_to(part)
    return link
