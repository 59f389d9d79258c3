"""A table as Markdown, CSV or LaTeX. Text stays text in each, whatever a user's catalog put in it."""

import csv
import io
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    mean: float
    spread: float | None = None
    digits: int = 1

    def parts(self) -> list[str]:
        return [f"{value:.{self.digits}f}" for value in (self.mean, self.spread) if value is not None]


Row = dict[str, str | int | Measure]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[Row]

    def lines(self) -> list[list[str | int | Measure]]:
        """The header, then each row."""
        return [[*self.columns], *([row.get(column, "") for column in self.columns] for row in self.rows)]


_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}


def as_markdown(table: Table) -> str:
    def cell(value: str | int | Measure) -> str:
        if isinstance(value, Measure):
            return " ± ".join(value.parts())
        return re.sub(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(value))

    head, *body = (f"| {' | '.join(map(cell, line))} |" for line in table.lines())
    return "\n".join([table.title, "", head, "|" + " --- |" * len(table.columns), *body, ""])


def as_latex(table: Table) -> str:
    def cell(value: str | int | Measure) -> str:
        if isinstance(value, Measure):
            return "$" + r" \pm ".join(value.parts()) + "$"
        return _one_line(value).translate(str.maketrans(_LATEX))

    head, *body = (" & ".join(map(cell, line)) + r" \\" for line in table.lines())
    begin = rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}"
    return "\n".join([f"% {table.title}", begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def as_csv(table: Table) -> str:
    """A measure's spread gets a column of its own."""
    spread = {
        column
        for row in table.rows
        for column, value in row.items()
        if isinstance(value, Measure) and value.spread is not None
    }
    text = io.StringIO()
    writer = csv.DictWriter(
        text, [name for c in table.columns for name in ([c, f"{c} sd"] if c in spread else [c])], lineterminator="\n"
    )
    writer.writeheader()
    for row in table.rows:
        cells: dict[str, str] = {}
        for column, value in row.items():
            if isinstance(value, Measure):
                cells |= zip((column, f"{column} sd"), value.parts(), strict=False)
            else:
                # A spreadsheet would run these as formulas.
                cells[column] = re.sub(r"^[=+\-@]", r"'\g<0>", _one_line(value))
        writer.writerow(cells)
    return text.getvalue()


def _one_line(value: str | int) -> str:
    return " ".join(str(value).split())


FORMATS = {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}
