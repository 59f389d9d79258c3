"""The store layout for puzzles that share no panels: 16 adjacent panels a puzzle, in the order of writing.

A task writes a run of panels and leaves its puzzles' labels in a scratch file. `write_splits` then sorts the labels of
all runs into the splits' arrays.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError
from rpmgen.files import replacing
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.hashes import HASHED_RUN
from rpmgen.store.writer import (
    PANEL_DIMENSIONS,
    ROW_TYPE,
    SHARD_BYTES,
    ArrayWriter,
    StoreWriter,
    in_shards,
    rows_within,
)

CHOICES = 8
PANELS = CONTEXT_PANELS + CHOICES
MAX_PUZZLES = np.iinfo(ROW_TYPE).max // PANELS
SIZES = (80, 160)
_DIMENSIONS = {"context": ("cell",), "choices": ("choice",), "meta_target": ("meta_column",)}
_SPLIT_NAME = "S16"


def check_size(size: int) -> None:
    if size not in SIZES:
        raise UserError(f"`size=` must be 80 or 160, not {size}.")


def puzzles_per_shard(size: int) -> int:
    return rows_within(SHARD_BYTES, PANELS * size * size)


def declare_panels(writer: StoreWriter, puzzles: int, size: int) -> ArrayWriter:
    if puzzles > MAX_PUZZLES:
        raise UserError(f"A store of this kind holds at most {MAX_PUZZLES:,} puzzles in all, not {puzzles:,}.")
    shape = (puzzles * PANELS, size, size, 1)
    return writer.array("panels", shape, np.uint8, PANEL_DIMENSIONS, puzzles_per_shard(size) * PANELS)


def save_labels(file: Path, first_puzzle: int, splits: Sequence[str], labels: dict[str, np.ndarray]) -> None:
    """For a run that starts at the store's `first_puzzle`, with the split of each of its puzzles."""
    panels = np.arange(first_puzzle * PANELS, (first_puzzle + len(splits)) * PANELS, dtype=ROW_TYPE)
    context, choices = np.hsplit(panels.reshape(-1, PANELS), [CONTEXT_PANELS])
    columns = {"split": np.array(splits, _SPLIT_NAME), "context": context, "choices": choices, **labels}
    records = np.empty(len(splits), [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    for name, values in columns.items():
        records[name] = values
    with replacing(file) as temporary:
        np.save(temporary, records)


def write_splits(
    writer: StoreWriter, counts: dict[str, int], files: Sequence[Path], dimensions: Mapping[str, tuple[str, ...]]
) -> None:
    """`dimensions` names the axes after the first, for each label that has any."""
    dimensions = {**_DIMENSIONS, **dimensions}
    fields = np.load(files[0]).dtype
    names = [name for name in fields.names if name != "split"]
    for split, count in counts.items():
        arrays = {}
        for name in names:
            shape = (count, *fields[name].shape)
            axes = ("puzzle", *dimensions.get(name, ()))
            arrays[name] = writer.array(f"splits/{split}/{name}", shape, fields[name].base, axes, HASHED_RUN)
        for shard, records in enumerate(in_shards(_records_of(split, files), HASHED_RUN)):
            for name, array in arrays.items():
                array.write(shard, records[name])


def _records_of(split: str, files: Sequence[Path]) -> Iterator[np.ndarray]:
    for file in files:
        records = np.load(file)
        yield records[records["split"] == split.encode()]
