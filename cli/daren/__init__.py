"""The `daren` command."""

from ..common import command_group
from .evaluate import evaluate
from .report import plot, table
from .score import score
from .sweep import sweep
from .train import recipes, train
from .use import encode, pack, solve

main = command_group(
    """Train and measure models that solve Raven-style puzzles.

    \b
    Example:
      daren train sprites.zarr --out run --recipe evidence
      daren eval run
    """,
    [train, recipes, evaluate, solve, encode, pack, score, plot, sweep, table],
)
