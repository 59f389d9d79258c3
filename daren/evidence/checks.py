"""Refuses the stores that `evidence` cannot serve."""

from daren.batch import DataShape
from daren.evidence.likelihood import LINES, NEED_ORDER
from rpmgen.errors import UserError

MAX_SLOTS, MAX_VALUES = 64, 32
MIN_PUZZLES = 10_000


def check_store(shape: DataShape, slots: int, values: int) -> None:
    if not shape.factors or not set(shape.relations) <= set(LINES):
        raise UserError(
            "The recipe 'evidence' serves stores built over a factor grid with the five built-in relations, where "
            "each factor has one value in a panel. For this store, use cnn-wren or vae-wren."
        )
    if set(shape.relations) <= set(NEED_ORDER):
        raise UserError(
            "The recipe 'evidence' finds a factor's values before their order, so the store must also have "
            "constant or a distribute relation. Add one to --relations."
        )
    if not (1 <= slots <= MAX_SLOTS and 4 <= values <= MAX_VALUES):
        raise UserError(f"options.slots must be 1 to {MAX_SLOTS}, and options.values 4 to {MAX_VALUES}.")
    sizes = [len(factor.keep) for factor in shape.factors if factor.rule]
    if len(sizes) > slots or max(sizes, default=0) > values:
        raise UserError(
            f"The recipe 'evidence' has {slots} slots of {values} values, and this store has {len(sizes)} factors of "
            f"up to {max(sizes)}. Raise options.slots or options.values, or keep fewer values."
        )
    if shape.train_count < MIN_PUZZLES:
        raise UserError(
            f"The recipe 'evidence' needs {MIN_PUZZLES:,} training puzzles or more, and this store has "
            f"{shape.train_count:,}. Build it with a larger --train."
        )
