"""From each image's labels, in any row order, to the cells of the pictures."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rpmgen.csv_table import Table, plain
from rpmgen.errors import UserError
from rpmgen.factors import Factor, FactorSpace
from rpmgen.sources.label_values import factor_values
from rpmgen.sources.readers.arrays import RowArray
from rpmgen.sources.readers.mat import MatArray

log = logging.getLogger(__name__)

MAX_LABEL_BYTES = 2**30


@dataclass(frozen=True)
class Labels:
    origin: str
    """Where they are, for messages."""
    count: int
    columns: dict[str, np.ndarray]
    """One for each factor that has several values, in the file's order."""
    places: np.ndarray | None = None
    """Each row's line in a table, or its file's name."""

    def place(self, row: int) -> str:
        if self.places is None:
            return f"row {row}"
        return f"line {self.places[row]}" if self.places.dtype.kind == "i" else str(self.places[row])


@dataclass(frozen=True)
class Arrangement:
    space: FactorSpace
    """With the names and the order of factors that the labels have."""
    rows: np.ndarray | None = None
    """Each picture's row of the labels; None where they are in order already."""
    cells: np.ndarray | None = None
    """Each picture's cell; None where each cell has exactly one."""


def labelled(space: FactorSpace) -> list[Factor]:
    """The factors that need a column."""
    return [factor for factor in space.factors if factor.size > 1]


def table_labels(table: Table, origin: str) -> Labels:
    in_order = sorted(table.columns, key=lambda name: table.headings.index(plain(name)))
    return Labels(origin, len(table.lines), {name: table.columns[name] for name in in_order}, table.lines)


def label_rows(array: RowArray, origin: str) -> np.ndarray:
    """The whole array, with one row for each image."""
    if isinstance(array, MatArray) and len(array.shape) == 2 and array.shape[0] < array.shape[1]:
        array = array.rows_along((1,))
    if len(array.shape) not in (1, 2) or not 0 < array.shape[0] * array.row_bytes <= MAX_LABEL_BYTES:
        raise UserError(
            f"The labels in {origin} have the shape {array.shape}. They must be (images, factors) and under 1 GiB."
        )
    return np.concatenate(list(array.read(np.arange(array.shape[0]))))


def array_labels(values: np.ndarray, space: FactorSpace, given_columns: Mapping[str, int], origin: str) -> Labels:
    """Named fields are matched by name. Plain columns are the factors, in order, but for any that are left over."""
    factors = labelled(space)
    if values.dtype.names:
        return Labels(origin, len(values), _fields(values, factors, origin))
    columns = values.reshape(len(values), -1).T
    numbers = _column_numbers(columns, factors, given_columns, origin)
    in_order = sorted(numbers, key=numbers.__getitem__)
    return Labels(origin, len(values), {name: columns[numbers[name]] for name in in_order})


def arrange(labels: Labels, space: FactorSpace) -> Arrangement:
    cells = np.zeros(labels.count, np.int64)
    factors = []
    for factor in space.factors:
        if factor.size > 1:
            values, factor = factor_values(labels.columns[factor.name], factor, labels.origin, labels.place)
            cells = cells * factor.size + values
        factors.append(factor)
    space = _with_file_order(FactorSpace(tuple(factors)), list(labels.columns))
    rows = None
    if np.any(np.diff(cells) < 0):
        rows = np.argsort(cells, kind="stable").astype(np.uint32)
        cells = cells[rows]
    is_full_grid = len(cells) == space.cell_count and np.all(np.diff(cells) == 1)
    return Arrangement(space, rows, None if is_full_grid else cells)


def _with_file_order(space: FactorSpace, columns: list[str]) -> FactorSpace:
    """Splits are told apart in the file's order of factors, so that a catalog's order cannot mix them."""
    by_name = {factor.name: factor for factor in labelled(space)}
    in_file = FactorSpace(tuple(by_name[name] for name in columns if name in by_name))
    if in_file.names == tuple(by_name):
        return space
    strides = dict(zip(in_file.names, in_file.strides, strict=True))
    return FactorSpace(tuple(replace(factor, file_stride=strides.get(factor.name)) for factor in space.factors))


def _fields(records: np.ndarray, factors: list[Factor], origin: str) -> dict[str, np.ndarray]:
    fields = {plain(field): records[field] for field in records.dtype.names or ()}
    wanted = {plain(factor.name): factor.name for factor in factors}
    for field, name in wanted.items():
        if field not in fields or fields[field].shape != (len(records),):
            raise UserError(f"The labels in {origin} have no field '{name}', only: {', '.join(fields)}.")
    return {wanted[field]: column for field, column in fields.items() if field in wanted}


def _column_numbers(
    columns: np.ndarray, factors: list[Factor], given: Mapping[str, int], origin: str
) -> dict[str, int]:
    for name, number in given.items():
        if number >= len(columns):
            raise UserError(f"The `column` of '{name}' is {number}, but {origin} has columns 0 to {len(columns) - 1}.")
    free = [n for n, column in enumerate(columns) if n not in given.values() and np.any(column != column[0])]
    unplaced = [factor for factor in factors if factor.name not in given]
    names = [factor.name for factor in unplaced]
    if len(free) < len(unplaced):
        raise UserError(
            f"The labels in {origin} have {len(free)} columns that vary, but the catalog has {len(unplaced)} factors "
            f"({', '.join(names)}). List the factors that the file has, in its order."
        )
    if len(free) > len(unplaced):
        value_counts = {number: len(np.unique(columns[number])) for number in free}
        sizes = [factor.size for factor in unplaced]
        earliest = _first_match(list(value_counts.items()), sizes)
        latest = _first_match(list(value_counts.items())[::-1], sizes[::-1])[::-1]
        if len(earliest) < len(sizes) or earliest != latest:
            found = ", ".join(f"column {number} has {count:,}" for number, count in value_counts.items())
            raise UserError(
                f"The labels in {origin} have more columns than the catalog has factors, and their numbers of values "
                f"({found}) do not show which are {', '.join(names)}. Give each factor its `column`, counted from 0."
            )
        left_over = ", ".join(str(number) for number in free if number not in earliest)
        log.info("These columns of %s are no factor of the catalog, so they vary freely: %s.", origin, left_over)
        free = earliest
    return dict(zip(names, free, strict=True)) | dict(given)


def _first_match(value_counts: list[tuple[int, int]], sizes: list[int]) -> list[int]:
    """The first columns that have these numbers of values, in this order; fewer if the columns run out."""
    matched: list[int] = []
    for number, count in value_counts:
        if len(matched) < len(sizes) and count == sizes[len(matched)]:
            matched.append(number)
    return matched
