"""Fits a detector to a sample of a table, scores every row, and explains the strangest."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

import numpy as np
import polars as pl

from outwood.errors import InputError
from outwood.logs.formats.batches import LINE
from outwood.logs.formats.tally import Tally
from outwood.logs.formats.values import MOST_QUOTED
from outwood.outliers.estimators.from_spec import Specified
from outwood.outliers.tables.columns import Column, Spelling, decide
from outwood.outliers.tables.reading import EXPECTED, ROW, Table
from outwood.outliers.tables.reasons import reasons_for
from outwood.outliers.tables.sampling import sample_of
from outwood.outputs.ranked_rows import RankedRow, Ranking, TableSummary, beside
from outwood.outputs.records import write_scores

SCORE, FLAGGED = "score", "flagged"
# In a column with no more stray cells than this, such as `inf` among numbers, each is an outlier.
RARE_STRAYS = 0.01


def rank_rows(
    table: Table,
    *,
    top: int = 20,
    ignore: Iterable[str] = (),
    detector: str = "ensemble",
    seed: int = 0,
    spelling: Spelling | None = None,
    scores: str | None = None,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Ranking:
    """With `top` at 0, every flagged row is kept. `scores` names a file for the score of every row."""
    names, tally = {key: table.names[key] for key in table.kept(ignore)}, Tally(table.name)
    batches = table.batches(tally, partial(progress, "Sampling"))
    sample = sample_of((rows.select(ROW, *names) for rows in batches), len(names), seed)
    warnings = tally.warnings()
    if tally.good < 2:
        held = "only one row" if tally.good else "a header but no rows"
        raise InputError(" ".join([f"{table.name} has {held}; {EXPECTED}.", *warnings]))

    progress("Fitting", 0, 0)
    semicolons = not table.is_parquet and table.header.layout.separator == ";"
    columns = decide(sample, names, spelling or Spelling(), semicolons)
    if not table.is_parquet:
        _check_header(table, columns)
    most_strays = max(1, RARE_STRAYS * len(sample))
    tidy = {key for key, column in columns.items() if len(column.read(sample[key])[1]) <= most_strays}
    sample = _values(sample, columns)
    model = Specified(detector=detector, random_state=seed).fit(sample)

    scoring = _Scoring(model, columns, tidy, top)
    ignored = [key for key in table.names if key not in columns]
    scored = map(scoring.add, table.batches(Tally(table.name), partial(progress, "Scoring")))
    if scores:
        write_scores((_for_file(rows, ignored, table.names) for rows in scored), scores, users_own=True)
    else:
        deque(scored, maxlen=0)

    progress("Explaining", 0, 0)
    summary = TableSummary(
        table.name, tally.good, tally.bad, len(sample), scoring.flagged, float(-model.offset_), detector,
        {name: columns[key].kind if key in columns else "ignored" for key, name in table.names.items()},
        {columns[key].name: count for key, count in scoring.strays.items()},
        [*warnings, *scoring.warnings(table.name)],
    )  # fmt: skip
    return Ranking(summary, _explained(scoring, sample, table.names))


def _check_header(table: Table, columns: Mapping[str, Column]) -> None:
    """Without a header the first row would be lost, and with an unknown separator every row would be one cell."""
    if len(table.names) == 1 and columns["0"].kind == "text":
        raise InputError(f"{table.name} is one column of text; expected cells parted by commas, semicolons, tabs or |.")
    typed = [column for column in columns.values() if column.kind in ("number", "time")]
    read = (column.read(pl.Series([column.name]))[0][0] for column in typed)
    names = list(takewhile(lambda name: name is not None, read))
    if not names or len(names) < len(typed):
        return
    # Columns may be numbered from 0, or named for years or wavelengths.
    if all(isinstance(name, float) for name in names):
        steps = np.diff(names)
        if names == [*range(len(names))] or (len(steps) > 1 and steps[0] and np.allclose(steps, steps[0])):
            return
    raise InputError(
        f"Line {table.header.last_line:,} of {table.name} holds values such as {typed[0].name!r}; expected a header"
        " there, with a name for each column of the rows below."
    )


def _values(rows: pl.DataFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
    return pl.DataFrame([column.read(rows[key])[0] for key, column in columns.items()])


@dataclass
class _Scoring:
    """What is remembered of the rows that have gone by."""

    model: Specified
    columns: Mapping[str, Column]
    tidy: set[str]
    """The columns in which a stray cell is rare."""
    top: int
    flagged: int = 0
    best: list[pl.DataFrame] = field(default_factory=list)
    strays: Counter[str] = field(default_factory=Counter)
    first_stray: dict[str, str] = field(default_factory=dict)

    def add(self, rows: pl.DataFrame) -> pl.DataFrame:
        values, least = [], np.full(len(rows), -np.inf)
        for key, column in self.columns.items():
            read, strays = column.read(rows[key])
            values.append(read)
            if len(strays):
                if key in self.tidy:
                    least[strays.to_numpy()] = np.nextafter(-self.model.offset_, np.inf)
                self.strays[key] += len(strays)
                place, cell = LINE if LINE in rows else ROW, str(rows[key][strays[0]])[:MOST_QUOTED]
                self.first_stray.setdefault(key, f"{cell!r} on {place} {rows[place][strays[0]]:,}")
        scores = np.maximum(-self.model.score_samples(pl.DataFrame(values)), least)
        rows = rows.with_columns(pl.Series(SCORE, scores), pl.Series(FLAGGED, scores > -self.model.offset_))
        self.flagged += int(rows[FLAGGED].sum())
        if self.top:
            self.best = [pl.concat([*self.best, self._strangest(rows)]).pipe(self._strangest)]
        else:
            self.best.append(rows.filter(FLAGGED))
        return rows

    def _strangest(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.top_k(self.top, by=[SCORE, ROW], reverse=[False, True])

    def warnings(self, table: str) -> Iterator[str]:
        for key, column in self.columns.items():
            if count := self.strays[key]:
                kind = {"number": "a finite number", "time": "a time"}.get(column.kind, "yes or no")
                which = f"1 cell is not {kind}, and was" if count == 1 else f"{count:,} cells are not {kind}, and were"
                first = ": " if count == 1 else "; the first is "
                yield f"{table}: in {column.name!r}, {which} scored as missing{first}{self.first_stray[key]}."


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("polars")
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return pl.Series(cells.name, [None] * len(cells), pl.String)
    text = cells.cast(pl.String)
    return text.str.replace(r"\.0+(\+|-|$)", "$1") if cells.dtype == pl.Datetime else text


def _for_file(rows: pl.DataFrame, ignored: list[str], names: Mapping[str, str]) -> pl.DataFrame:
    """The ignored columns come along, since they are the ids and labels to join or judge the scores by."""
    own = rows.select(name for name in (ROW, LINE, SCORE, FLAGGED) if name in rows)
    plain = [key for key in ignored if not rows[key].dtype.is_nested() and rows[key].dtype != pl.Binary]
    kept = [
        _as_text(rows[key]) if rows[key].dtype in (pl.Categorical, pl.Enum, pl.Duration) else rows[key] for key in plain
    ]
    return beside(own, [cells.alias(names[cells.name]) for cells in kept])


def _explained(scoring: _Scoring, sample: pl.DataFrame, names: Mapping[str, str]) -> list[RankedRow]:
    best = pl.concat(scoring.best).sort(SCORE, ROW, descending=[True, False])
    if best.is_empty():
        return []
    cells, values = pl.DataFrame([_as_text(best[key]) for key in names]), _values(best, scoring.columns)
    keys, model = values.columns, scoring.model
    groupings = {keys[at]: [keys[each] for each in by] for at, by in model.encoding_.groupings().items()}
    credits = model.explain(values)
    # The detector saw a stray cell as missing, so it gave that none of the credit.
    leading = credits.max_horizontal().clip(np.finfo(float).tiny)
    for key in scoring.tidy:
        strays = scoring.columns[key].read(best[key])[1]
        credits = credits.with_columns(credits[key].scatter(strays, leading.gather(strays)))
    reasons = reasons_for(cells, values, credits, sample, scoring.columns, groupings)
    return [
        RankedRow(
            rank, row[ROW], row.get(LINE), row[SCORE], row[FLAGGED], why, dict(zip(names.values(), text, strict=True))
        )
        for rank, (row, why, text) in enumerate(
            zip(best.drop(*names).iter_rows(named=True), reasons, cells.iter_rows(), strict=True), 1
        )
    ]
