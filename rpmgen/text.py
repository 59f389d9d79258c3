"""Puzzles as text, so that seeing and reasoning can be scored apart. Each family words its own panels."""

import os

import numpy as np

from rpmgen.errors import UserError
from rpmgen.family import Family, SymbolicFamily, family_of
from rpmgen.flaws import readable
from rpmgen.puzzles import CONTEXT_PANELS, SIDE, Puzzles, choice_letter
from rpmgen.store.reader import Store, as_store

QUESTION = "Which choice completes this 3x3 matrix?"


def puzzle_texts(
    store: Store | str | os.PathLike[str], split: str = "test", start: int = 0, stop: int | None = None
) -> list[str | None]:
    """A run of a split's puzzles, each as a question with lettered choices that needs no picture.

    An imported puzzle with a panel that could not be read gives None.
    """
    store = as_store(store)
    family = family_of(store)
    if not isinstance(family, SymbolicFamily):
        raise UserError(f"{store.path} does not know what its panels show, so its puzzles have no text form.")
    return texts_of(family, split, store.puzzles(split, start, stop))


def texts_of(family: Family, split: str, puzzles: Puzzles) -> list[str | None]:
    """As `puzzle_texts`, for puzzles that have been read."""
    texts: list[str | None] = [None] * len(puzzles)
    known = np.flatnonzero(readable(family, puzzles))
    if not isinstance(family, SymbolicFamily) or not len(known):
        return texts
    rows = puzzles.panels[known]
    distinct, positions = np.unique(rows, return_inverse=True)
    lines = family.panel_texts(split, distinct)
    for index, puzzle in zip(known, positions.reshape(len(rows), -1).tolist(), strict=True):
        texts[index] = _question(family.legend, [lines[position] for position in puzzle])
    return texts


def _question(legend: str, panels: list[str]) -> str:
    cells = [*panels[:CONTEXT_PANELS], "?"]
    matrix = [f"Row {cell // SIDE + 1}, column {cell % SIDE + 1}: {text}" for cell, text in enumerate(cells)]
    choices = [f"{choice_letter(index)}: {text}" for index, text in enumerate(panels[CONTEXT_PANELS:])]
    return "\n".join([f"{QUESTION} {legend}".strip(), "", *matrix, "", "Choices:", *choices])
