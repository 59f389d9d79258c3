"""A CSV of factors, as scripts and spreadsheets save it."""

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

_reader = partial(csv.reader, skipinitialspace=True)


@dataclass(frozen=True)
class Table:
    columns: dict[str, np.ndarray]
    """Text, trimmed and never empty."""
    lines: np.ndarray
    """Each row's line in the file."""


def plain(name: str) -> str:
    """A heading without the differences that people do not mean: `Floor hue` is `floor_hue`."""
    return re.sub(r"[\s_#-]+", " ", name).strip().casefold()


def read_table(path: Path, wanted: Sequence[str]) -> Table:
    """The `wanted` columns. The header is the first line that names them all, which also settles the delimiter."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise UserError(f"{path} is larger than {MAX_TABLE_BYTES >> 20} MiB. Save the labels as an npy array.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines()
        header, delimiter, headings = _find_header(path, lines, wanted)
        numbered = list(_rows(path, lines, header, delimiter, headings, wanted))
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise UserError(f"{path} is not a readable CSV: {error}. Check its quotes.") from None
    if not numbered:
        raise UserError(f"{path} has a header but no rows. Add one row for each image.")
    numbers, *columns = zip(*numbered, strict=True)
    texts = {name: np.array(column, np.dtypes.StringDType()) for name, column in zip(wanted, columns, strict=True)}
    return Table(texts, np.array(numbers))


def _find_header(path: Path, lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    def missing(headings: list[str]) -> list[str]:
        return [name for name in wanted if plain(name) not in headings]

    candidates = [
        (number, delimiter, [plain(cell) for cell in next(_reader([line], delimiter=delimiter))])
        for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER] or [""])
        for delimiter in DELIMITERS
    ]
    number, delimiter, headings = min(candidates, key=lambda candidate: len(missing(candidate[2])))
    if absent := missing(headings):
        found = f"Line {number + 1} reads: {lines[number].strip()[:200]!r}." if lines else "It is empty."
        raise UserError(
            f"{path} has no column named {', '.join(map(repr, absent))}. {found} "
            "Give it a header row with the names that the catalog uses."
        )
    for name in wanted:
        if headings.count(plain(name)) > 1:
            raise UserError(f"{path} has two columns named '{name}'. Remove or rename one.")
    return number, delimiter, headings


def _rows(
    path: Path, lines: list[str], header: int, delimiter: str, headings: list[str], wanted: Sequence[str]
) -> Iterator[tuple[int | str, ...]]:
    positions = [headings.index(plain(name)) for name in wanted]
    reader = _reader(lines[header + 1 :], delimiter=delimiter)
    for row in reader:
        line = header + 1 + reader.line_num
        cells = [row[position].strip() if position < len(row) else "" for position in positions]
        repeats_header = plain(cells[0]) == headings[positions[0]] and list(map(plain, row)) == headings
        if not any(cells) or repeats_header:
            continue
        if any(cell.strip() for cell in row[len(headings) :]):
            raise UserError(
                f"Line {line} of {path} has more cells than the header. Quote values that hold a {delimiter!r}, and "
                "give every column a heading."
            )
        if not all(cells):
            raise UserError(f"Line {line} of {path} has no '{wanted[cells.index('')]}'. Fill it in or remove the line.")
        yield line, *cells
