"""The record that samplers make, stores hold and solvers read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

SIDE = 3
"""The panels in a row, and in a column, of a puzzle's matrix."""
CONTEXT_PANELS = 8
TRANSPOSED_CONTEXT = (0, 3, 6, 1, 4, 7, 2, 5)
DIRECTIONS = ("rows", "columns")
SPLITS = ("train", "val", "test")
"""The splits that a spec sizes. A family may add further test splits, such as `test_fair`."""
SIXTEENTHS = {"train": range(14), "val": range(14, 15), "test": range(15, 16)}
"""Where a hash from 0 to 15 deals puzzles to the splits, the values that go to each."""

_LETTERS = (*ascii_uppercase, *(f"A{letter}" for letter in ascii_uppercase))
_INDICES = {letter: index for index, letter in enumerate(_LETTERS)}


def is_test_split(name: str) -> bool:
    """True for `test` and for its variants, such as `test_fair`."""
    return name.startswith("test")


def in_share_of(split: str, sixteenths: np.ndarray) -> np.ndarray:
    """Which of these hashes are among the split's `SIXTEENTHS`. `test_fair` counts as `test`."""
    share = SIXTEENTHS["test" if is_test_split(split) else split]
    return (sixteenths >= share.start) & (sixteenths < share.stop)


def puzzle_id(split: str, number: int) -> str:
    """A puzzle's name in exports and in files of answers, such as `test-17`. Numbers start at 0."""
    return f"{split}-{number}"


def parse_puzzle_id(text: str) -> tuple[str, int] | None:
    """The split and the number in a `puzzle_id`; None for any other text."""
    match = re.fullmatch(r"(\w+)-([0-9]{1,18})", text)
    return (match[1], int(match[2])) if match else None


def choice_letter(index: int) -> str:
    """A choice's label on sheets and in files of answers: A to Z, then AA, AB and so on."""
    return _LETTERS[index]


def letter_index(letter: str) -> int | None:
    """The position that a `choice_letter` of either case stands for; None for any other text."""
    return _INDICES.get(letter.upper())


@dataclass(frozen=True)
class Puzzles:
    """N puzzles with A choices each. Panels are named by their row in a store's `panels`."""

    context: np.ndarray
    """(N, 8), in reading order."""
    choices: np.ndarray
    """(N, A)"""
    answer: np.ndarray
    """(N,), the position of the right choice."""
    labels: dict[str, np.ndarray]
    """The split's other arrays, N rows each: `rules`, `direction` (0 rows, 1 columns) and so on."""

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Puzzles":
        labels = dict(arrays)
        return cls(labels.pop("context"), labels.pop("choices"), labels.pop("answer"), labels)

    @classmethod
    def join(cls, parts: Sequence["Puzzles"]) -> "Puzzles":
        return cls.from_arrays(
            {name: np.concatenate([part.arrays[name] for part in parts]) for name in parts[0].arrays}
        )

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {"context": self.context, "choices": self.choices, "answer": self.answer, **self.labels}

    @property
    def panels(self) -> np.ndarray:
        """(N, 8 + A): the context, then the choices."""
        return np.concatenate([self.context, self.choices], axis=1)

    @property
    def completed(self) -> np.ndarray:
        """(N, 9): the context, then the right choice."""
        return np.column_stack([self.context, self.choices[np.arange(len(self)), self.answer]])

    def __repr__(self) -> str:
        return f"<{len(self):,} Puzzles of {self.choices.shape[1]} choices, with labels {list(self.labels)}>"

    def __len__(self) -> int:
        return len(self.answer)

    def __getitem__(self, rows: slice | np.ndarray) -> "Puzzles":
        return Puzzles.from_arrays({name: array[rows] for name, array in self.arrays.items()})
