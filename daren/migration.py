"""Opens runs of format 1, which recorded every setting of every part, and built parts that no stage trained."""

from dataclasses import replace
from typing import Any

import msgspec

from daren.checkpoint import Checkpoint
from daren.config import OPTIONS, Recipe, Stage, own_parts
from daren.models.model import Model

# Format 1 gave both to every model but `evidence`.
ONCE_ALWAYS_BUILT = ("active", "reasoner")
# Format 1's `evidence` reasoned only on the values and rules that it had trained on, and moved pictures less far.
EVIDENCE_IN_FORMAT_1 = {
    "options.new_values": False,
    "options.unseen_rule_weight": 0.0,
    "options.max_shift": 0.14,
    "options.max_zoom": 0.2,
    "options.max_unsolved": 0.02,
}


def recipe_from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """A `config.json`'s recipe as format 2 has it. The method stays what it was, so the run resumes bit for bit."""
    settings = dict(stored)
    name = settings.pop("name")
    stages = msgspec.convert(settings.pop("stages"), tuple[Stage, ...])
    settings |= {OPTIONS + key: value for key, value in (settings.pop("options") or {}).items()}
    if settings["model"] == "gaussian":
        averages_rows = any(stage.autoencode == "matrix" for stage in stages)
        settings["model"] = "daren" if averages_rows else "encoder-reasoner"
        settings["cap_active"] = False
    if settings["model"] == "evidence":
        settings |= EVIDENCE_IN_FORMAT_1
    # Which settings a user's own part reads cannot be known without importing it.
    if not own_parts(settings):
        settings = Recipe(name, stages, settings).settings(stages=False)
    return {"name": name, "stages": stored["stages"], **settings}


def without_unbuilt_parts(checkpoint: Checkpoint, model: Model) -> Checkpoint:
    """Drops the weights that format 1 kept for parts that `model` never uses."""
    unbuilt = tuple(f"{part}." for part in ONCE_ALWAYS_BUILT if not hasattr(model, part))
    weights = {name: weight for name, weight in checkpoint.model.items() if not name.startswith(unbuilt)}
    optimizer = checkpoint.optimizer
    if any(name.startswith("reasoner.") for name in checkpoint.model.keys() - weights.keys()):
        # An optimizer's state is numbered by weight, and the idle reasoner left a gap in the numbers.
        numbers = sorted({int(key.partition("/")[0]) for key in optimizer})
        keys = {key: key.partition("/") for key in optimizer}
        optimizer = {f"{numbers.index(int(old))}/{name}": optimizer[key] for key, (old, _, name) in keys.items()}
    return replace(checkpoint, model=weights, optimizer=optimizer)
