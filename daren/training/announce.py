"""What a run says before its first step."""

import logging

import torch

from daren import ranks
from daren.checkpoint import Checkpoint
from daren.precision import choose_precision
from daren.run_config import RunConfig

log = logging.getLogger(__name__)


def announce(config: RunConfig, earlier: RunConfig | None, start: Checkpoint, device: torch.device) -> None:
    """The recipe, the device, the precision and the stages, and whatever is not as the user may expect."""
    recipe = config.recipe
    stages = ", ".join(f"{stage.name} {stage.steps:,} steps" for stage in recipe.stages if stage.steps)
    log.info(f"Recipe {recipe.name}, seed {config.seed}, on {device} ({config.hardware}) in {recipe.precision}.")
    log.info(f"Stages: {stages}.")
    if recipe.precision == "bfloat16" and choose_precision(device) != "bfloat16":
        log.warning("This CPU has no bfloat16 and must emulate it. Setting precision=float32 would be faster.")
    if device.type == "cuda" and recipe.cuda_graph and ranks.count() > 1:
        log.info("CUDA graphs are off, since there are several ranks.")
    if earlier:
        _announce_resuming(config, earlier, start)


def _announce_resuming(config: RunConfig, earlier: RunConfig, start: Checkpoint) -> None:
    total = config.recipe.steps
    if start.step == total:
        log.info(f"The run has done its {total:,} steps. To lengthen its last stage, give a larger `steps=`.")
    elif total > earlier.recipe.steps:
        log.info(f"Lengthening the run from {earlier.recipe.steps:,} steps to {total:,}.")
    elif start.step:
        log.info(f"Resuming after step {start.step:,} of {total:,}.")
    if config.recipe.precision != earlier.recipe.precision:
        log.warning(f"The run was in {earlier.recipe.precision} so far, and goes on in {config.recipe.precision}.")
    if config.memory_gb != earlier.memory_gb:
        log.info(
            f"Pictures may now take {config.memory_gb:g} GB, not {earlier.memory_gb:g}. Where that changes what is "
            "streamed, batches come in another order."
        )
