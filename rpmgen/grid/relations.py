"""The relations that a factor can follow along a line.

Values are positions among a factor's `size` kept values. Puzzles are on the last axis: a line is (3, N).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np

from rpmgen.draws import Draws
from rpmgen.errors import UserError
from rpmgen.plugins import look_up


class Relation(ABC):
    """Subclass this for a new relation. Two complete lines and two cells must leave one value for the ninth."""

    name: str
    least_values = 2
    needs_order = False
    symmetric = False
    """True where holding along rows implies holding along columns."""

    @abstractmethod
    def line(self, draws: Draws, size: int, parameter: np.ndarray) -> np.ndarray:
        """A random line (3, N) for each puzzle's parameter (N,)."""

    @abstractmethod
    def fits(self, lines: np.ndarray) -> np.ndarray:
        """For two or three lines (L, 3, N): under how many parameters they all fit. A boolean will do."""

    def parameters(self, size: int) -> Sequence[int]:
        """What a puzzle chooses once for all its lines."""
        return (0,)

    def lines_before(self, draws: Draws, size: int, parameter: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The two complete lines (2, 3, N) that go with the last one."""
        return np.stack([self.line(draws, size, parameter) for _ in range(2)])

    def variety(self, size: int) -> int:
        """A lower bound on the number of different results of `lines_before`."""
        return 2


class Constant(Relation):
    name = "constant"

    def line(self, draws: Draws, size: int, parameter: np.ndarray) -> np.ndarray:
        return np.broadcast_to(draws.below(size, len(parameter)), (3, len(parameter)))

    def fits(self, lines: np.ndarray) -> np.ndarray:
        return (lines[:, 1:] == lines[:, :1]).all(axis=(0, 1))

    def variety(self, size: int) -> int:
        return size**2


class DistinctConstant(Constant):
    """Each line has its own value, on factors that have three."""

    def lines_before(self, draws: Draws, size: int, parameter: np.ndarray, last: np.ndarray) -> np.ndarray:
        if size < 3:
            return super().lines_before(draws, size, parameter, last)
        values = draws.distinct(size - 1, 2, len(parameter))
        return np.repeat((values + (values >= last[0]))[:, None], 3, axis=1)

    def variety(self, size: int) -> int:
        return (size - 1) * (size - 2) if size >= 3 else size**2


class Progression(Relation):
    """The parameter is the step."""

    name = "progression"
    least_values = 4
    needs_order = True

    def parameters(self, size: int) -> Sequence[int]:
        # A step that spans the whole range would allow one line only, and the puzzle would be three copies of it.
        widest = (size - 2) // 2
        return [step for step in range(-widest, widest + 1) if step]

    def line(self, draws: Draws, size: int, parameter: np.ndarray) -> np.ndarray:
        middle = abs(parameter) + draws.below(size - 2 * abs(parameter), len(parameter))
        return np.stack([middle - parameter, middle, middle + parameter])

    def fits(self, lines: np.ndarray) -> np.ndarray:
        steps = lines[:, 1:] - lines[:, :-1]
        return (steps == steps[0, 0]).all(axis=(0, 1)) & (steps[0, 0] != 0)

    def variety(self, size: int) -> int:
        return 4


class Arithmetic(Relation):
    """The parameter is 1 for a sum and -1 for a difference."""

    name = "arithmetic"
    least_values = 4
    needs_order = True

    def parameters(self, size: int) -> Sequence[int]:
        return (1, -1)

    def line(self, draws: Draws, size: int, parameter: np.ndarray) -> np.ndarray:
        # Two cuts of a range give every (part, rest) that fits in it the same odds.
        cuts = draws.distinct(size + 1, 2, len(parameter))
        part, total = cuts.min(axis=0), cuts.max(axis=0) - 1
        adding = parameter > 0
        return np.stack([np.where(adding, part, total), total - part, np.where(adding, total, part)])

    def fits(self, lines: np.ndarray) -> np.ndarray:
        gain, second = lines[:, 2] - lines[:, 0], lines[:, 1]
        return (gain == second).all(axis=0).astype(np.uint8) + (gain == -second).all(axis=0)

    def variety(self, size: int) -> int:
        return size**2


class Distribute(Relation):
    """Every line holds the same values, in an order of its own."""

    different_values: int
    other_orders: np.ndarray

    def line(self, draws: Draws, size: int, parameter: np.ndarray) -> np.ndarray:
        count = len(parameter)
        values = draws.distinct(size, self.different_values, count)
        slots = (np.arange(3)[:, None] + draws.below(3, count)) % 3 % self.different_values
        return np.take_along_axis(values, slots, axis=0)

    def lines_before(self, draws: Draws, size: int, parameter: np.ndarray, last: np.ndarray) -> np.ndarray:
        orders = self.other_orders[draws.distinct(len(self.other_orders), 2, len(parameter))]
        return np.take_along_axis(last[None], orders.transpose(0, 2, 1), axis=1)

    def fits(self, lines: np.ndarray) -> np.ndarray:
        low, high = lines.min(axis=1), lines.max(axis=1)
        middle = lines.sum(axis=1, dtype=lines.dtype) - low - high
        same_values = ((low == low[0]) & (middle == middle[0]) & (high == high[0])).all(axis=0)
        different = 1 + (low[0] != middle[0]).astype(np.uint8) + (middle[0] != high[0])
        fits = same_values & (different == self.different_values)
        for one, other in combinations(lines, 2):
            fits &= (one != other).any(axis=0)
        return fits


class DistributeThree(Distribute):
    name = "distribute-three"
    least_values = different_values = 3
    other_orders = np.array(list(permutations(range(3)))[1:])

    def variety(self, size: int) -> int:
        return 8


class DistributeTwo(Distribute):
    name = "distribute-two"
    different_values = 2
    symmetric = True
    other_orders = np.array([(1, 2, 0), (2, 0, 1)])


BUILT_IN: dict[str, type[Relation]] = {
    relation.name: relation for relation in (Constant, Progression, Arithmetic, DistributeThree, DistributeTwo)
}


def relation_codes(names: Sequence[str]) -> tuple[str, ...]:
    """Relations by their code in a store's `rules`. The built-in ones always have the same codes."""
    return ("none", *BUILT_IN, *sorted(set(names) - set(BUILT_IN)))


def load_relations(names: Sequence[str], distinct_constants: bool = False) -> dict[int, Relation]:
    """The named relations, by code."""
    classes = BUILT_IN | ({"constant": DistinctConstant} if distinct_constants else {})
    relations = {name: look_up("relation", name, classes, Relation)() for name in names}
    return {code: relations[name] for code, name in enumerate(relation_codes(names)) if name in relations}


def draw_parameters(relation: Relation, draws: Draws, size: int, count: int) -> np.ndarray:
    options = np.asarray(relation.parameters(size), np.int16)
    return options.take(draws.below(len(options), count)) if len(options) > 1 else options.repeat(count)


def draw_matrices(relation: Relation, draws: Draws, size: int, parameter: np.ndarray) -> np.ndarray:
    """Three lines (3, 3, N) that follow the relation."""
    last = relation.line(draws, size, parameter)
    return np.concatenate([relation.lines_before(draws, size, parameter, last), last[None]])


def check_relation(name: str, relation: Relation, size: int) -> None:
    """Try a user's relation on a sample, since a mistake in it would give puzzles with no answer or with two."""
    draws = Draws("check")
    matrices = draw_matrices(relation, draws, size, draw_parameters(relation, draws, size, 256))
    if matrices.min() < 0 or matrices.max() >= size or not relation.fits(matrices).all():
        raise UserError(f"The relation '{name}' draws lines that leave 0..{size - 1} or fail its own `fits`.")
    for _ in range(size - 1):
        matrices[2, 2] = (matrices[2, 2] + 1) % size
        if relation.fits(matrices).any():
            raise UserError(f"The relation '{name}' allows more than one value in the last cell; it must allow one.")
