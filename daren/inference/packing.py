"""A run as one file."""

import os
from pathlib import Path

from daren.checkpoint import packed_config
from daren.run import Run, as_run
from rpmgen.destination import FileDestination
from rpmgen.errors import UserError

SUFFIX = ".safetensors"


def pack(run: Run | str | os.PathLike[str], out: str | os.PathLike[str], *, overwrite: bool = False) -> Run:
    """Write a run's weights and settings to one safetensors file, which every command takes in place of the run.

    The file holds no code, no optimizer and no log.

    Args:
        run: A run, for its latest checkpoint, or one of its checkpoints.
        overwrite: Replace a packed model that is at `out`.

    Returns:
        The packed model, opened.
    """
    if Path(out).suffix != SUFFIX:
        raise UserError(f"A packed model's name must end in {SUFFIX}. Give `out=` such a name, not {out}.")
    destination = FileDestination(out, "a packed model", _is_packed, overwrite=overwrite)
    packed = as_run(run).packed(destination.path.parent)
    with destination.writing() as temporary:
        temporary.write_bytes(packed.to_bytes())
    return Run(out)


def _is_packed(file: Path) -> bool:
    return packed_config(file) is not None
