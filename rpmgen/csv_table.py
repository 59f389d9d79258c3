"""Named columns of a CSV file, as scripts and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError

DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50
MAX_TABLE_BYTES = 2**28
MAX_SHOWN = 200

_reader = partial(csv.reader, skipinitialspace=True)


@dataclass(frozen=True)
class Table:
    columns: dict[str, np.ndarray]
    """Text, trimmed. Only an optional column has empty cells."""
    lines: np.ndarray
    """Each row's line in the file."""
    headings: list[str]
    """Those of all the file's columns, in order, made `plain`."""


@dataclass(frozen=True)
class _Header:
    line: int
    """Counted from 1."""
    delimiter: str
    headings: list[str]

    def lacks(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if plain(name) not in self.headings]


def plain(name: str) -> str:
    """A heading without the differences that people do not mean: `Floor hue` is `floor_hue`."""
    return re.sub(r"[\s_#-]+", " ", name).strip().casefold()


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 file, with or without a byte-order mark."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise UserError(f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MiB. Leave out the columns that are unused.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.readlines()
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as UTF-8; in a spreadsheet, as "CSV UTF-8".') from None


def read_table(path: Path, wanted: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """The `wanted` columns, and those of the `optional` ones that the file has.

    The header is the first line that names all that are wanted, which also settles the delimiter.
    """
    lines = read_lines(path)
    try:
        header = _find_header(path, lines, wanted)
        names = [*wanted, *(name for name in optional if not header.lacks([name]))]
        numbered_rows = list(_rows(path, lines, header, names, required=len(wanted)))
    except csv.Error as error:
        raise UserError(f"{path} is not a readable CSV: {error}. Check its quotes.") from None
    if not numbered_rows:
        raise UserError(f"{path} has a header but no rows.")
    numbers, *columns = zip(*numbered_rows, strict=True)
    texts = {name: np.array(column, np.dtypes.StringDType()) for name, column in zip(names, columns, strict=True)}
    return Table(texts, np.array(numbers), header.headings)


def _find_header(path: Path, lines: list[str], wanted: Sequence[str]) -> _Header:
    if not lines:
        raise UserError(f"{path} needs a header row with {', '.join(map(repr, wanted))}, then the rows. It is empty.")
    candidates = [
        _Header(number, delimiter, [plain(cell) for cell in next(_reader([line], delimiter=delimiter))])
        for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER], start=1)
        for delimiter in DELIMITERS
    ]
    header = min(candidates, key=lambda candidate: len(candidate.lacks(wanted)))
    if absent := header.lacks(wanted):
        raise UserError(
            f"{path} has no column named {', '.join(map(repr, absent))}. "
            f"Line {header.line} reads: {lines[header.line - 1].strip()[:MAX_SHOWN]!r}. "
            "Give it a header row with those names."
        )
    return header


def _rows(
    path: Path, lines: list[str], header: _Header, names: list[str], required: int
) -> Iterator[tuple[int | str, ...]]:
    """Each row's line, then its cells in the named columns, of which the first `required` may not be empty."""
    headings = header.headings
    for name in names:
        if headings.count(plain(name)) > 1:
            raise UserError(f"{path} has two columns named '{name}'. Remove or rename one.")
    positions = [headings.index(plain(name)) for name in names]
    # A quote that is never closed swallows all later rows, and with them this last, blank one.
    body = [*lines[header.line :], "\n"]
    reader = _reader(body, delimiter=header.delimiter)
    line = header.line
    for row in reader:
        if row and reader.line_num == len(body):
            raise UserError(f"Line {line + 1} of {path} opens a quote that is never closed. Close or remove it.")
        line = header.line + reader.line_num
        cells = [row[position].strip() if position < len(row) else "" for position in positions]
        repeats_header = plain(cells[0]) == headings[positions[0]] and list(map(plain, row)) == headings
        if not any(cells) or repeats_header:
            continue
        if any(cell.strip() for cell in row[len(headings) :]):
            raise UserError(
                f"Line {line} of {path} has more cells than the header. Quote values that hold a "
                f"{header.delimiter!r}, and give every column a heading."
            )
        if not all(cells[:required]):
            raise UserError(f"Line {line} of {path} has no '{names[cells.index('')]}'. Fill it in or remove the line.")
        yield line, *cells
