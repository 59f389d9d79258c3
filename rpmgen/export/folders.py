"""The `sheets` format: a folder for each split, as Hugging Face's `imagefolder` reads it."""

import logging
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import msgspec

from rpmgen.export.card import CARD_NAME, dataset_card
from rpmgen.export.encoding import png_bytes
from rpmgen.export.job import Batch, Job, new_folder
from rpmgen.export.records import columns_of
from rpmgen.puzzles import CONTEXT_PANELS, is_test_split
from rpmgen.sheets import sheet_pixels

log = logging.getLogger(__name__)

PANEL_FOLDER = "panels"


def write_sheets(job: Job, out: Path) -> None:
    with new_folder(out) as folder:
        for split in job.counts:
            (folder / split / PANEL_FOLDER).mkdir(parents=True)
        with closing(job.map(partial(_write_batch, folder), scratch=folder)) as batches:
            for split, lines in batches:
                with (folder / split / "metadata.jsonl").open("ab") as metadata:
                    metadata.write(lines)
        card = dataset_card(job, {split: f"{split}/**" for split in job.counts})
        (folder / CARD_NAME).write_text(card, "utf-8")
    tests = [split for split in job.counts if is_test_split(split)]
    if len(tests) > 1:
        log.info(
            f'Load this with load_dataset("{out}"). Under "imagefolder", {" and ".join(tests)} are joined into one '
            "split, and only the `split` column tells them apart."
        )


def _write_batch(folder: Path, batch: Batch) -> bytes:
    """Writes the pictures, and returns their lines of `metadata.jsonl`."""
    folder = folder / batch.split
    columns = columns_of(batch)
    written: set[str] = set()
    records = []
    for index, (rows, panels) in enumerate(zip(batch.puzzles.panels.tolist(), batch.pixels(), strict=True)):
        sheet_name = f"{columns['id'][index]}.png"
        (folder / sheet_name).write_bytes(png_bytes(sheet_pixels(panels)))
        names = [f"{PANEL_FOLDER}/{row}.png" for row in rows]
        for name, panel in zip(names, panels, strict=True):
            if name not in written:
                written.add(name)
                # Puzzles share panels, so another batch may have written this one.
                with suppress(FileExistsError), (folder / name).open("xb") as file:
                    file.write(png_bytes(panel))
        record = {"file_name": sheet_name, **{name: column[index] for name, column in columns.items()}}
        record["context_file_names"] = names[:CONTEXT_PANELS]
        record["choices_file_names"] = names[CONTEXT_PANELS:]
        records.append(record)
    return msgspec.json.Encoder().encode_lines(records)
