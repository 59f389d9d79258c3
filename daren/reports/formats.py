"""Tables as Markdown, LaTeX, CSV or JSON. Text stays text in each, whatever a user's catalog put in it."""

import csv
import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from rpmgen.markdown import escaped


@dataclass(frozen=True)
class Measure:
    mean: float
    spread: float | None = None
    digits: int = 1
    starred: bool = False
    """Points the reader to a note under the table."""

    def parts(self) -> list[str]:
        return [f"{value:.{self.digits}f}" for value in (self.mean, self.spread) if value is not None]


Cell = str | int | float | Measure
Row = dict[str, Cell]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[list[Cell]]:
        """The header, then each row."""
        return [[*self.columns], *([row.get(column, "") for column in self.columns] for row in self.rows)]

    def records(self, number: Callable[[str], Any] = float) -> list[dict[str, Any]]:
        """The rows with plain values only: a measure's spread and its star get columns of their own."""
        flat_rows = [_flattened(row, number) for row in self.rows]
        names = [column + suffix for column in self.columns for suffix in ("", " sd")] + ["starred"]
        used = [name for name in names if any(name in row for row in flat_rows)]
        return [{name: row.get(name) for name in used} for row in flat_rows]


def _flattened(row: Row, number: Callable[[str], Any]) -> dict[str, Any]:
    flat: dict[str, Any] = dict(row)
    measures = {column: cell for column, cell in row.items() if isinstance(cell, Measure)}
    for column, measure in measures.items():
        flat |= zip((column, f"{column} sd"), map(number, measure.parts()), strict=False)
    if starred := [column for column, measure in measures.items() if measure.starred]:
        flat["starred"] = " ".join(starred)
    return flat


LATEX_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}
SPREADSHEET_FORMULA_STARTS = ("=", "+", "-", "@")


def as_markdown(table: Table) -> str:
    def text(cell: Cell) -> str:
        if isinstance(cell, Measure):
            return " ± ".join(cell.parts()) + ("*" if cell.starred else "")
        return escaped(str(cell))

    head, *body = (f"| {' | '.join(map(text, line))} |" for line in table.lines())
    rule = "|" + " --- |" * len(table.columns)
    notes = [f"\n{text(note)}" for note in table.notes]
    return "\n".join([table.title, "", head, rule, *body, *notes, ""])


def as_latex(table: Table) -> str:
    def text(cell: Cell) -> str:
        if isinstance(cell, Measure):
            return "$" + r" \pm ".join(cell.parts()) + ("^*" if cell.starred else "") + "$"
        return _one_line(cell).translate(str.maketrans(LATEX_ESCAPES))

    head, *body = (" & ".join(map(text, line)) + r" \\" for line in table.lines())
    begin = rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}"
    tabular = [begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    notes = [f"% {_one_line(note)}" for note in table.notes]
    return "\n".join([f"% {table.title}", *tabular, *notes, ""])


def as_csv(table: Table) -> str:
    def text(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        line = _one_line(value)
        return f"'{line}" if line.startswith(SPREADSHEET_FORMULA_STARTS) else line

    records = table.records(number=Decimal)  # A Decimal keeps its trailing zeros.
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(text, records[0]))
    writer.writerows(map(text, record.values()) for record in records)
    return output.getvalue()


def render(tables: Mapping[str, Table], file_format: str) -> str:
    """The tables one after another; for JSON, one object with each table's rows under its name."""
    if file_format == "json":
        return json.dumps({name: table.records() for name, table in tables.items()}, indent=2) + "\n"
    as_text = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}[file_format]
    return "\n".join(as_text(table) for table in tables.values() if table.rows)


def _one_line(value: str | int | float) -> str:
    return " ".join(str(value).split())


FORMATS = ("markdown", "latex", "csv", "json")
