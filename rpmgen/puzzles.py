"""The record that samplers make, stores hold and solvers read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

CONTEXT_PANELS = 8
TRANSPOSED_CONTEXT = (0, 3, 6, 1, 4, 7, 2, 5)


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

    def __len__(self) -> int:
        return len(self.answer)

    def __getitem__(self, rows: slice | np.ndarray) -> "Puzzles":
        return Puzzles.from_arrays({name: array[rows] for name, array in self.arrays.items()})
