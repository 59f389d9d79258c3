"""What `sheets` and `parquet` say of each puzzle, besides its pictures."""

import json
from typing import Any

import numpy as np

from rpmgen.export.job import Batch
from rpmgen.family import SymbolicFamily
from rpmgen.flaws import readable
from rpmgen.puzzles import choice_letter, puzzle_id
from rpmgen.text import texts_of


def columns_of(batch: Batch) -> dict[str, list[Any]]:
    """Each column has an entry for each puzzle. docs/export.md explains them."""
    family = batch.family
    puzzles = batch.puzzles
    columns: dict[str, list[Any]] = {
        "id": [puzzle_id(batch.split, batch.start + index) for index in range(len(puzzles))],
        "split": [batch.split] * len(puzzles),
        "answer": [choice_letter(index) for index in puzzles.answer],
        "answer_index": puzzles.answer.tolist(),
        "rules": family.describe_rules(puzzles),
    }
    for kind, masks in family.own_groups(puzzles).items():
        columns[kind] = [", ".join(name for name in masks if masks[name][index]) for index in range(len(puzzles))]
    if isinstance(family, SymbolicFamily):
        columns["text"] = texts_of(family, batch.split, puzzles)
        columns["factors"] = _factors(family, batch)
    return columns


def factor_values(family: SymbolicFamily, panels: np.ndarray) -> list[dict[str, Any]]:
    """`panel_values`, with each list as JSON text. A loader could not tell the type of an empty list."""
    return [
        {name: json.dumps(value) if isinstance(value, list | tuple | dict) else value for name, value in shown.items()}
        for shown in family.panel_values(panels)
    ]


def _factors(family: SymbolicFamily, batch: Batch) -> list[list[dict[str, Any]] | None]:
    known = readable(family, batch.puzzles)
    rows = batch.puzzles.panels
    distinct = np.unique(rows[known])
    values = dict(zip(distinct.tolist(), factor_values(family, distinct), strict=True)) if known.any() else {}
    return [
        [values[row] for row in puzzle] if is_known else None
        for puzzle, is_known in zip(rows.tolist(), known, strict=True)
    ]
