"""Files of answers: CSV or JSON Lines, with each puzzle's `id` and either a `choice` letter or an `index` from 0."""

import csv
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np

from rpmgen.csv_table import plain, read_lines, read_table
from rpmgen.destination import FileDestination
from rpmgen.errors import UserError
from rpmgen.grading.results import NO_ANSWER
from rpmgen.puzzles import choice_letter, letter_index, parse_puzzle_id, puzzle_id
from rpmgen.store.reader import Store

Answers = str | os.PathLike[str] | Mapping[str, str | int | None]
"""A file, or a mapping from ids to letters or to indices."""

# How pandas, R, spreadsheets and JSON write a cell that has no value.
BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
# A column with a gap in it is saved as decimals.
WHOLE_NUMBER = re.compile(r"([0-9]{1,9})([.,]0*)?")
MAX_SHOWN = 40
JSON_SUFFIXES = (".json", ".jsonl")
WRITTEN_COLUMNS = ("id", "choice", "answered_by_model")


@dataclass(frozen=True, slots=True)
class Entry:
    """One answer, as it was written."""

    line: int | None
    id: str
    choice: str = ""
    index: str = ""


def read_answers(answers: Answers, store: Store) -> dict[str, np.ndarray]:
    """For each split that is named, the position of the choice made in each of its puzzles, or NO_ANSWER."""
    chosen: dict[str, np.ndarray] = {}
    seen: dict[str, np.ndarray] = {}
    for entry in _entries(answers):
        try:
            split, number = _puzzle(entry.id, store)
            if split not in chosen:
                chosen[split] = np.full(store.count(split), NO_ANSWER, np.int16)
                seen[split] = np.zeros(store.count(split), bool)
            if seen[split][number]:
                raise UserError(f"{puzzle_id(split, number)} is answered twice. Keep one answer for each puzzle.")
            seen[split][number] = True
            chosen[split][number] = _position(entry, store.choice_count(split))
        except UserError as error:
            place = f"The answer to {entry.id}" if entry.line is None else f"Line {entry.line} of {answers}"
            raise UserError(f"{place}: {error}") from None
    if not chosen:
        raise UserError("There are no answers to grade. Give one for each puzzle, such as test-0 and C.")
    return chosen


def answers_destination(path: str | os.PathLike[str]) -> FileDestination:
    """Where `write_answers` may write. It replaces only a file with its own header, so never a person's answers."""
    if Path(path).suffix.lower() in JSON_SUFFIXES:
        raise UserError(f"Answers are written as CSV. Give `answers=` a name that ends in .csv, not {path}.")

    def is_ours(file: Path) -> bool:
        return read_lines(file)[0].strip() == ",".join(WRITTEN_COLUMNS)

    return FileDestination(path, "a model's answers", is_ours, argument="answers")


def write_answers(destination: FileDestination, chosen: Mapping[str, np.ndarray], name: str) -> None:
    """A CSV that `read_answers` reads back as `chosen`. `name` says who answered."""
    # A spreadsheet would run a cell that starts as a formula does.
    name = name.lstrip("=+-@ \t\r\n")
    with destination.writing() as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(WRITTEN_COLUMNS)
        for split, positions in chosen.items():
            for number, position in enumerate(positions.tolist()):
                letter = "" if position == NO_ANSWER else choice_letter(position)
                writer.writerow([puzzle_id(split, number), letter, name])


def _entries(answers: Answers) -> Iterator[Entry]:
    if isinstance(answers, Mapping):
        for name, answer in answers.items():
            key = "index" if isinstance(answer, Integral) else "choice"
            yield Entry(None, str(name), **{key: str(answer)})
        return
    path = Path(answers)
    lines = read_lines(path)
    first = next((line.strip() for line in lines if line.strip()), "")
    is_json = first.startswith("{") or path.suffix.lower() in JSON_SUFFIXES
    yield from _json_entries(path, lines) if is_json else _csv_entries(path)


def _csv_entries(path: Path) -> Iterator[Entry]:
    table = read_table(path, ["id"], optional=["choice", "index"])
    if table.columns.keys() == {"id"}:
        raise UserError(f"{path} has no column named 'choice' (letters) or 'index' (numbers from 0). Rename one.")
    columns = {name: column.tolist() for name, column in table.columns.items()}
    for row, line in enumerate(table.lines.tolist()):
        yield Entry(line, **{name: column[row] for name, column in columns.items()})


def _json_entries(path: Path, lines: list[str]) -> Iterator[Entry]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        fields = {plain(key): value for key, value in record.items()} if isinstance(record, dict) else {}
        if "id" not in fields or not fields.keys() & {"choice", "index"}:
            raise UserError(
                f"Line {number} of {path} must be one JSON object with an id and a choice or an index, such as "
                '{"id": "test-0", "choice": "C"}.'
            )
        yield Entry(number, *(str(fields.get(key, "")).strip() for key in ("id", "choice", "index")))


def _puzzle(text: str, store: Store) -> tuple[str, int]:
    parsed = parse_puzzle_id(text.strip().lower())
    if parsed is None:
        raise UserError(f"{text[:MAX_SHOWN]!r} is not an id. An id is a split and a number from 0, such as test-17.")
    split, number = parsed
    count = store.count(split)
    if number >= count:
        raise UserError(f"{store.path.name} has no {text}. Its '{split}' puzzles are numbered from 0 to {count - 1}.")
    return split, number


def _position(entry: Entry, choice_count: int) -> int:
    positions = set()
    if entry.choice.lower() not in BLANKS:
        positions.add(_from_letter(entry.choice, choice_count))
    if entry.index.lower() not in BLANKS:
        positions.add(_from_index(entry.index, choice_count))
    if len(positions) > 1:
        raise UserError(f"the choice {entry.choice} is not the index {entry.index}. Keep only one of the two.")
    return positions.pop() if positions else NO_ANSWER


def _from_letter(text: str, choice_count: int) -> int:
    if WHOLE_NUMBER.fullmatch(text):
        raise UserError(
            f"the choice {text} could count from 0 or from 1. Give letters, or numbers from 0 under the name 'index'."
        )
    position = letter_index(text.strip("(). "))
    if position is None or position >= choice_count:
        raise UserError(
            f"the choice {text[:MAX_SHOWN]!r} is not a letter from A to {choice_letter(choice_count - 1)}. "
            "Leave it empty to count the puzzle as wrong."
        )
    return position


def _from_index(text: str, choice_count: int) -> int:
    match = WHOLE_NUMBER.fullmatch(text)
    if not match or int(match[1]) >= choice_count:
        raise UserError(
            f"the index {text[:MAX_SHOWN]!r} is not a whole number from 0 to {choice_count - 1}. Count from 0, and "
            "put letters under the name 'choice'."
        )
    return int(match[1])
