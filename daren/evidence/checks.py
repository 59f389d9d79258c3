"""Refuses the stores that `evidence` cannot serve."""

from daren.batch import DataShape
from daren.evidence.hypotheses import Hypothesis, has_line_table, load_hypotheses
from daren.evidence.options import Options
from rpmgen.errors import UserError
from rpmgen.plugins import require_allowed

MAX_SLOTS = 64
MIN_VALUES = 4
MAX_VALUES = 32
MIN_PUZZLES = 10_000


def check_store(shape: DataShape, options: Options) -> None:
    if not shape.factors:
        raise UserError(
            "The recipe 'evidence' serves stores built over a factor grid, where each factor has one value in a "
            "panel. For this store, use cnn-wren or vae-wren."
        )
    if options.slots > MAX_SLOTS or not MIN_VALUES <= options.values <= MAX_VALUES:
        raise UserError(f"options.slots must be 1 to {MAX_SLOTS}, and options.values {MIN_VALUES} to {MAX_VALUES}.")
    sizes = [len(factor.keep) for factor in shape.factors if factor.rule]
    if len(sizes) > options.slots or max(sizes, default=0) > options.values:
        raise UserError(
            f"The recipe 'evidence' has {options.slots} slots of {options.values} values, and this store has "
            f"{len(sizes)} factors of up to {max(sizes)}. Raise options.slots or options.values, or keep fewer values."
        )
    if shape.train_count < MIN_PUZZLES:
        raise UserError(
            f"The recipe 'evidence' needs {MIN_PUZZLES:,} training puzzles or more, and this store has "
            f"{shape.train_count:,}. Build it with a larger --train."
        )


def checked_hypotheses(shape: DataShape, values: int) -> list[Hypothesis]:
    """Each of the store's relations in each of its directions."""
    require_allowed(shape.relations, "The store")
    hypotheses = load_hypotheses(shape.relations, shape.directions)
    for hypothesis in hypotheses:
        if not has_line_table(hypothesis.relation, values):
            raise UserError(
                f"The recipe 'evidence' cannot sum over the relation '{hypothesis.name}'. It needs one whose lines "
                "fall into groups, such that any three lines of a group fit, in any order. Choose another recipe."
            )
    return hypotheses
