"""The `daren` command."""

from ..common import command_group
from .score import score
from .train import evaluate, train

main = command_group(
    """Train and measure models that solve Raven-style puzzles.

    \b
    Example:
      daren train sprites.zarr --out run --recipe evidence
      daren eval run
    """,
    [train, evaluate, score],
)
