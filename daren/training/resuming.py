"""What may differ when a run is resumed: its length, and how it uses the hardware. Any other change is refused."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from daren.config import Recipe, Stage
from daren.precision import can_compute
from daren.recipes import RECIPES
from daren.run_config import RunConfig
from daren.settings import MAX_STEPS
from rpmgen.errors import UserError, require_between


def predates_recipes(earlier: RunConfig) -> bool:
    """Whether a run is of format 1, or began when the quick recipes still had He's initialization and other rates."""
    recipe = earlier.recipe
    was_quick = recipe.name.endswith("-quick") and recipe.settings().get("initialization") == "he"
    return earlier.data is None or was_quick


def as_first_meant(asked: Recipe, earlier: Recipe) -> Recipe:
    """What a request meant when such a run began. Built-in recipes, and one default, have changed since."""
    recorded = earlier.settings()
    if asked.name == earlier.name and asked.name in RECIPES:
        built_in = RECIPES[asked.name]().settings()
        changes = {key: value for key, value in asked.settings().items() if value != built_in.get(key)}
        return earlier.with_settings({key: value for key, value in changes.items() if key in recorded})
    if "cap_active" in asked.settings() and "cap_active" not in asked.chosen:
        return asked.with_settings({"cap_active": False})
    return asked


def with_lengths(asked: Recipe, earlier: RunConfig, train_puzzles: int, total: int | None) -> Recipe:
    """The stages in steps. What `total` adds to the run goes to its last stage, since the others are over."""
    asked = asked.with_steps(train_puzzles)
    if total is None:
        return asked
    require_between("steps", total, 1, MAX_STEPS)
    if total < earlier.recipe.steps:
        raise UserError(
            f"The run has {earlier.recipe.steps:,} steps, so it cannot be resumed with `steps={total}`. A run can be "
            "lengthened, but not shortened."
        )
    if _lengths(asked) != _lengths(earlier.recipe):
        # The recipe was named again, so it is scaled as the run's first command scaled it.
        asked = asked.with_steps(train_puzzles, min(earlier.lengthened_from, default=earlier.recipe.steps))
    last = _unfixed_stages(asked)[0]
    return asked.with_settings({f"{last.name}.steps": last.steps + total - asked.steps})


def with_hardware_settings(
    asked: Recipe, earlier: RunConfig, device: torch.device, given: Mapping[str, object]
) -> Recipe:
    """The run's own precision and memory limit, unless others were asked for or this card has no bfloat16."""
    precision = earlier.recipe.precision if asked.precision == "auto" else asked.precision
    if not can_compute(device, precision):
        precision = "float32"
    memory_gb = asked.memory_gb
    if memory_gb is None and "memory_gb" not in given:
        memory_gb = earlier.recipe.memory_gb
    return asked.with_settings({"precision": precision, "memory_gb": memory_gb})


def continued(config: RunConfig, earlier: RunConfig, out: Path) -> RunConfig:
    """`config` with the run's history, after checking that it asks for the same run."""
    _require_agreement(config, earlier, out)
    if config.recipe.memory_gb is None and earlier.recipe.memory_gb is None:
        # The budget can decide the order of the data, so it stays unless this job has less memory.
        config = replace(config, memory_gb=min(config.memory_gb, earlier.memory_gb))
    lengthened_from = earlier.lengthened_from
    if config.recipe.steps > earlier.recipe.steps:
        lengthened_from += (earlier.recipe.steps,)
    return replace(config, data=earlier.data, init=earlier.init, lengthened_from=lengthened_from)


def _require_agreement(config: RunConfig, earlier: RunConfig, out: Path) -> None:
    if set(earlier.recipe.own_parts) <= set(config.recipe.own_parts):
        # Settings that the run did not record, because they are newer than it is, had their defaults.
        earlier = replace(earlier, recipe=earlier.recipe.with_settings({}))
    before = _identity(earlier)
    now = _identity(config)
    may_grow = [f"{stage.name}.steps" for stage in _unfixed_stages(earlier.recipe)]
    for key in before | now:
        if before.get(key) == now.get(key) or (key in may_grow and now[key] > before[key]):
            continue
        advice = "Give the first command's options or none, or choose another `out=`."
        if key.endswith(".steps"):
            advice = f"Only {may_grow[0]} can be raised, and none lowered. {advice}"
        raise UserError(
            f"Cannot resume {out} with a change to {key} ({before.get(key)} before, {now.get(key)} now). {advice}"
        )


def _identity(config: RunConfig) -> dict[str, Any]:
    """What must stay the same for a resumed run to learn what an unbroken one would."""
    learned_with = config.recipe.settings(runtime=False)
    del learned_with["precision"]
    return {
        "the recipe": config.recipe.name,
        "the seed": config.seed,
        "the store's hash": config.store_hash,
        "the stages": ", ".join(stage.name for stage in config.recipe.stages),
        **learned_with,
    }


def _lengths(recipe: Recipe) -> list[int]:
    return [stage.steps for stage in recipe.stages]


def _unfixed_stages(recipe: Recipe) -> tuple[Stage, ...]:
    """The last stage that has steps, and the empty ones after it. No step of the run depends on where they end."""
    last = max(index for index, stage in enumerate(recipe.stages) if stage.steps)
    return recipe.stages[last:]
