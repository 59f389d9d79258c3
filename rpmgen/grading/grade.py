"""Grading anyone's answers."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from rpmgen.errors import UserError, require_positive
from rpmgen.grading.answers import Answers, read_answers
from rpmgen.grading.results import NO_ANSWER, StoreResults, checked_splits, split_results, store_results
from rpmgen.store.reader import Store, as_store

log = logging.getLogger(__name__)

MAX_GRADE_BYTES = 2**24


class Grade(StoreResults):
    """What `rpmgen grade --json` prints. Saved as a `.json` file, it is a row in `daren table`."""

    name: str
    """Who answered."""


def grade_answers(
    answers: Answers,
    store: Store | str | os.PathLike[str],
    *,
    splits: Sequence[str] | None = None,
    limit: int | None = None,
    name: str | None = None,
) -> Grade:
    """Score answers to a store's puzzles as `daren.evaluate` scores a model. A missing answer counts as wrong.

    Args:
        answers: A CSV or JSON Lines file with `id` (such as `test-17`) and either `choice` (a letter, from A) or
            `index` (a number, from 0). Or a mapping from ids to letters or indices.
        splits: By default, every split that the answers name.
        limit: Grade only the first puzzles of each split, as `export` wrote them with the same limit.
        name: Who answered, for tables. By default the file's name.
    """
    require_positive("limit", limit)
    store = as_store(store)
    given = read_answers(answers, store)
    answered = [split for split in store.manifest.splits if split in given]
    results = {}
    for split in checked_splits(store, splits or answered):
        puzzles = store.puzzles(split, 0, limit)
        chosen = given[split][:limit] if split in given else np.full(len(puzzles), NO_ANSWER)
        results[split] = split_results(store, split, puzzles, chosen)
        if missing := results[split]["missing"]:
            log.warning(f"{missing:,} of the {len(puzzles):,} '{split}' puzzles have no answer, and count as wrong.")
    default_name = "answers" if isinstance(answers, Mapping) else Path(answers).stem
    return {"name": name or default_name, **store_results(store, results)}


def read_grade(path: Path) -> Grade:
    """A grade that was saved as JSON."""
    refusal = f"{path} is not a grade. Save one with `rpmgen grade ANSWERS STORE --json > NAME.json`."
    if path.stat().st_size > MAX_GRADE_BYTES:
        raise UserError(refusal)
    try:
        # Given bytes, `json` also reads the UTF-16 that PowerShell's `>` writes.
        grade = json.loads(path.read_bytes())
        msgspec.convert(grade, Grade)
    except (ValueError, RecursionError, msgspec.ValidationError):
        raise UserError(refusal) from None
    return grade
