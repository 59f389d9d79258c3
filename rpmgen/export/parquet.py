"""The `parquet` format: tables that hold their pictures, typed so that Hugging Face's `datasets` decodes them."""

import json
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rpmgen.destination import FileDestination
from rpmgen.export.card import CARD_NAME, dataset_card
from rpmgen.export.encoding import png_bytes
from rpmgen.export.job import Batch, Job, new_folder
from rpmgen.export.records import columns_of, factor_values
from rpmgen.family import SymbolicFamily, family_of
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.sheets import sheet_pixels

# Hugging Face's viewer and streaming read a whole row group at once.
ROW_GROUP = 100
PANELS_AT_ONCE = 2**16
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
IMAGE_FEATURES = {"image": {"_type": "Image"}, "context": [{"_type": "Image"}], "choices": [{"_type": "Image"}]}


def write_parquet(job: Job, out: Path) -> None:
    if out.suffix == ".parquet":
        with FileDestination(out, "an export", is_ours=None).writing() as file:
            _write_tables(job, dict.fromkeys(job.counts, file), dataset_card(job, {}))
        return
    # `datasets` takes a split's name from a file named in this way.
    names = {split: f"data/{split}-00000-of-00001.parquet" for split in job.counts}
    with new_folder(out) as folder:
        (folder / "data").mkdir()
        card = dataset_card(job, names)
        _write_tables(job, {split: folder / name for split, name in names.items()}, card, scratch=folder)
        (folder / CARD_NAME).write_text(card, "utf-8")


def _write_tables(job: Job, files: dict[str, Path], card: str, scratch: Path | None = None) -> None:
    schema = _schema(job).with_metadata({"huggingface": json.dumps({"info": {"features": IMAGE_FEATURES}})})
    with ExitStack() as stack:
        writers = {file: stack.enter_context(pq.ParquetWriter(file, schema)) for file in set(files.values())}
        for split, table in stack.enter_context(closing(job.map(partial(_table, schema), scratch))):
            writers[files[split]].write_table(table, ROW_GROUP)
        for writer in writers.values():
            writer.add_key_value_metadata({"card": card})


def _schema(job: Job) -> pa.Schema:
    """Declared once, since a batch alone may not show a column's type."""
    family = family_of(job.store)
    types = {
        "id": pa.string(),
        "split": pa.string(),
        "image": IMAGE,
        "context": pa.list_(IMAGE),
        "choices": pa.list_(IMAGE),
        "answer": pa.string(),
        "answer_index": pa.int64(),
        "rules": pa.list_(pa.string()),
    }
    first = job.store.puzzles(next(iter(job.counts)), 0, 1)
    types |= dict.fromkeys(family.own_groups(first), pa.string())
    if isinstance(family, SymbolicFamily):
        types["text"] = pa.string()
        types["factors"] = pa.list_(_factors_type(family))
    return pa.schema(types)


def _factors_type(family: SymbolicFamily) -> pa.DataType:
    """As the first panel that the store knows has it."""
    count = family.store.record("panels").shape[0]
    for start in range(0, count, PANELS_AT_ONCE):
        rows = np.arange(start, min(start + PANELS_AT_ONCE, count))
        known = rows[family.known(rows)]
        if len(known):
            return pa.array(factor_values(family, known[:1])).type
    return pa.null()


def _table(schema: pa.Schema, batch: Batch) -> pa.Table:
    columns = columns_of(batch)
    columns.update(image=[], context=[], choices=[])
    encoded: dict[int, dict[str, Any]] = {}
    for rows, panels in zip(batch.puzzles.panels.tolist(), batch.pixels(), strict=True):
        for row, panel in zip(rows, panels, strict=True):
            if row not in encoded:
                encoded[row] = {"bytes": png_bytes(panel)}
        columns["image"].append({"bytes": png_bytes(sheet_pixels(panels))})
        columns["context"].append([encoded[row] for row in rows[:CONTEXT_PANELS]])
        columns["choices"].append([encoded[row] for row in rows[CONTEXT_PANELS:]])
    return pa.table(columns, schema)
