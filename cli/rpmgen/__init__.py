"""The `rpmgen` command."""

from ..common import command_group
from .build import build, rebuild
from .datasets import download, list_datasets
from .grade import grade
from .importing import import_puzzles
from .inspect import audit, info, show, verify
from .share import export, pack

main = command_group(
    """Build, check and share stores of Raven-style puzzles.

    \b
    Example:
      rpmgen build sprites --out sprites.zarr
      rpmgen show sprites.zarr --out sheet.png
    """,
    [list_datasets, download, build, import_puzzles, info, show, verify, audit, pack, rebuild, export, grade],
)
