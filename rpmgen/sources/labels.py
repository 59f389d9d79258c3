"""From each image's labels to each cell's image. Labels are indices, real values or names, in any row order."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rpmgen.csv_table import Table, plain
from rpmgen.errors import UserError
from rpmgen.factors import Factor, FactorSpace
from rpmgen.sources.arrays import RowArray

MAX_LABEL_BYTES = 2**30
SHOWN = 3
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
NOT_A_VALUE = {"nan", "inf", "-inf", "na", "n/a", "#n/a", "null"}


@dataclass(frozen=True)
class Labels:
    origin: str
    """Where they are, for messages."""
    count: int
    columns: dict[str, np.ndarray]
    """One for each factor that has several values."""
    lines: np.ndarray | None = None

    def place(self, row: int) -> str:
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"


def labelled(space: FactorSpace) -> list[str]:
    return [factor.name for factor in space.factors if factor.size > 1]


def table_labels(table: Table, origin: str) -> Labels:
    return Labels(origin, len(table.lines), table.columns, table.lines)


def array_labels(array: RowArray, space: FactorSpace, origin: str) -> Labels:
    """Named fields are matched by name; otherwise the columns that vary are the factors, in order."""
    if len(array.shape) not in (1, 2) or not 0 < array.shape[0] * array.row_bytes <= MAX_LABEL_BYTES:
        raise UserError(
            f"The labels in {origin} have the shape {array.shape}. They must be (images, factors) and under 1 GiB."
        )
    values, names = np.concatenate(list(array.read(np.arange(array.shape[0])))), labelled(space)
    if values.dtype.names:
        fields = {plain(field): values[field] for field in values.dtype.names}
        if absent := [name for name in names if fields.get(plain(name), np.empty(0)).shape != (len(values),)]:
            raise UserError(f"The labels in {origin} have no field '{absent[0]}', only: {', '.join(fields)}.")
        return Labels(origin, len(values), {name: fields[plain(name)] for name in names})
    columns = [column for column in values.reshape(len(values), -1).T if np.any(column != column[0])]
    if len(columns) != len(names):
        raise UserError(
            f"The labels in {origin} have {len(columns)} columns that vary, but the catalog has {len(names)} factors "
            f"({', '.join(names)}). List one factor for each such column, in the file's order."
        )
    return Labels(origin, len(values), dict(zip(names, columns, strict=True)))


def index_grid(labels: Labels, space: FactorSpace) -> tuple[FactorSpace, np.ndarray | None]:
    """The space with any names found in the labels, and each cell's row, or None where they are in C order."""
    cells, factors, shown = np.zeros(labels.count, np.int64), [], []
    for factor in space.factors:
        texts: Sequence[str] = ["0"]
        if factor.size > 1:
            values, texts, factor = _factor_values(labels, factor)
            cells = cells * factor.size + values
        factors.append(factor)
        shown.append(texts)
    if np.array_equal(cells, np.arange(space.cell_count)):
        return FactorSpace(tuple(factors)), None

    def combination(cell: int) -> str:
        values = space.values(np.array(cell))
        pairs = zip(space.names, shown, values, strict=True)
        return "(" + ", ".join(f"{name}={texts[value]}" for name, texts, value in pairs) + ")"

    counts = np.bincount(cells, minlength=space.cell_count)
    missing, repeated, faults = np.flatnonzero(counts == 0), np.flatnonzero(counts > 1), []
    if len(missing):
        examples = ", ".join(map(combination, missing[:SHOWN])) + ", ..." * (len(missing) > SHOWN)
        faults.append(f"{len(missing):,} of the {space.cell_count:,} combinations of factors are missing: {examples}")
    if len(repeated):
        first, second = map(labels.place, np.flatnonzero(cells == repeated[0])[:2])
        faults.append(f"{first} and {second} both have {combination(repeated[0])}")
    if faults:
        raise UserError(
            f"In {labels.origin}, {'; and '.join(faults)}. Puzzles need exactly one image for each combination."
        )
    return FactorSpace(tuple(factors)), np.argsort(cells).astype(np.uint32)


def _factor_values(labels: Labels, factor: Factor) -> tuple[np.ndarray, Sequence[str], Factor]:
    """Each row's value index, each value as the labels spell it, and the factor with any names found."""
    column, where = labels.columns[factor.name], f"'{factor.name}' in {labels.origin}"
    if column.dtype.kind not in "biufSUTO" or (column.dtype.kind == "O" and not isinstance(column[0], bytes)):
        raise UserError(f"{where} has the type {column.dtype}. Save labels as numbers or text.")
    distinct, codes = np.unique(column, return_inverse=True)
    texts, names = list(map(_text, distinct)), list(map(_text, factor.value_names))

    def refuse(text: str, reason: str) -> UserError:
        row = int(np.argmax(codes == texts.index(text)))
        return UserError(f"{where} is {text!r} at {labels.place(row)}, {reason}.")

    keys: Sequence[float | str]
    numeric = [text for text in texts if NUMBER.fullmatch(_with_point(text))]
    if set(texts) <= set(names):
        keys = [names.index(text) for text in texts]
    elif len(numeric) == len(texts):
        keys = [float(_with_point(text)) for text in texts]
        grouped = [text for text in texts if GROUPED.fullmatch(text)]
        settled = any("," in text and text not in grouped for text in texts)
        as_thousands = [float(_with_point(text.replace(",", "") if text in grouped else text)) for text in texts]
        if not settled and not np.array_equal(_ranks(keys), _ranks(as_thousands)):
            raise refuse(grouped[0], "which may be a decimal or thousands. Write it with a point or with no comma")
    elif absent := [text for text in texts if text.casefold() in NOT_A_VALUE]:
        raise refuse(absent[0], "which stands for no value. Fill it in, or list it under the factor's `names`")
    elif names:
        stranger = next(text for text in texts if text not in names)
        raise refuse(stranger, f"which is not one of its `names` in the catalog: {', '.join(names)}")
    elif factor.ordered or len(factor.keep) < factor.size:
        word = next(text for text in texts if text not in numeric)
        raise refuse(word, "not a plain number. Correct it, or list the values in order under the factor's `names`")
    else:
        keys = texts

    ranks = _ranks(keys)
    spelled = [texts[first] for first in np.unique(ranks, return_index=True)[1]]
    if len(spelled) != factor.size:
        raise UserError(
            f"{where} has {len(spelled):,} values ({', '.join(spelled[:12])}{', ...' * (len(spelled) > 12)}), but the "
            f"catalog says size = {factor.size}. Correct the labels, the size or the order of the factors."
        )
    return ranks[codes], spelled, replace(factor, value_names=tuple(spelled)) if keys is texts else factor


def _text(value: object) -> str:
    return unicodedata.normalize(
        "NFC", value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    ).strip()


def _with_point(text: str) -> str:
    return text.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def _ranks(keys: Sequence[float | str]) -> np.ndarray:
    return np.unique(np.array(keys), return_inverse=True)[1]
