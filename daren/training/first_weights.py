"""Where a run's weights start: from its seed, from a shared first stage, or from the fitting parts of any model."""

import logging

from torch import Tensor

from daren.checkpoint import Checkpoint
from daren.models.model import Model, PanelModel
from daren.run import Run
from daren.run_config import Init, RunConfig
from rpmgen.errors import UserError

log = logging.getLogger(__name__)

Weights = dict[str, Tensor]


def after_warm_start(fresh: Model, config: RunConfig, warm_start: Run) -> Checkpoint:
    """The checkpoint that training the first stage would have given."""
    wanted = config.recipe.warm_start()
    given = warm_start.config
    is_that_stage = (
        wanted is not None
        and given.recipe.steps == wanted.steps
        and wanted.settings(runtime=False).items() <= given.recipe.with_settings({}).settings().items()
        and (given.seed, given.store_hash) == (config.seed, config.store_hash)
        and given.init is None
        and not given.lengthened_from
    )
    if not is_that_stage or warm_start.pinned or not warm_start.finished:
        raise UserError(
            f"{warm_start.path} is not a finished run of this recipe's first stage alone, on this store and with this "
            "seed, so it cannot be the `warm_start=`. To start from any model's weights, use `init=`."
        )
    warm = warm_start.checkpoint()
    trained = warm_start.model(checkpoint=warm).state_dict()
    return Checkpoint(warm.step, warm.seconds, fresh.state_dict() | trained, {})


def from_other_model(fresh: Model, config: RunConfig, source: Run) -> tuple[Checkpoint, Init]:
    """A first checkpoint with each part of `source` that fits `fresh`, and the record of where they came from.

    A part is a direct child of the model, such as `encoder`. It is taken whole or not at all.
    """
    checkpoint = source.checkpoint()
    source_model = source.model(checkpoint=checkpoint)
    same_store = source.config.store_hash == config.store_hash
    ours = _parts(fresh, with_store_state=same_store)
    theirs = _parts(source_model, with_store_state=same_store)
    has_reasoned = source.why_no_accuracy(checkpoint.step) is None

    misfits = {name: _misfit(weights, theirs.get(name)) for name, weights in ours.items()}
    if "reasoner" in theirs and "reasoner" in ours and not has_reasoned:
        misfits["reasoner"] = "it is untrained there"
    left = {name: reason for name, reason in misfits.items() if reason}
    taken = [name for name in ours if name not in left]
    # Every other part of such a model has learned to read this encoder's codes, and is of no use without it.
    if not taken or (isinstance(fresh, PanelModel) and "encoder" in left):
        raise _incompatible(source, config, left)

    weights = fresh.state_dict()
    for name in taken:
        weights |= theirs[name]
    init = Init(
        name=source.path.name if source.is_packed else source.folder.resolve().name,
        weights_hash=checkpoint.weights_hash,
        parts=tuple(taken),
        reasoned=has_reasoned and (not left or "reasoner" in taken),
        training_data=source.training_data(),
    )
    _report(source, checkpoint.step, config, taken, left)
    return Checkpoint(0, 0.0, weights, {}), init


def require_same_init(earlier: Run, source: Run) -> None:
    """On resuming, a model that is named again must be the one that the run started from."""
    init = earlier.config.init
    if init is None or init.weights_hash != source.checkpoint().weights_hash:
        origin = f"{init.name} as it was then" if init else "its seed"
        raise UserError(
            f"{earlier.path} started from {origin}, not from the weights that {source.path} has now. Leave out "
            "`init=` to go on with it, or choose another `out=`."
        )


def _parts(model: Model, with_store_state: bool) -> dict[str, Weights]:
    """The model's tensors by part. A module lists in `tied_to_store` those that describe the store it trains on."""
    tied = {
        f"{path}.{name}".removeprefix(".")
        for path, module in model.named_modules()
        for name in getattr(module, "tied_to_store", ())
    }
    parts: dict[str, Weights] = {}
    for name, tensor in model.state_dict().items():
        if with_store_state or name not in tied:
            parts.setdefault(name.partition(".")[0], {})[name] = tensor
    return parts


def _misfit(ours: Weights, theirs: Weights | None) -> str | None:
    if theirs is None:
        return "that model has none"
    if ours.keys() != theirs.keys():
        return "that model's is another network"
    for name, tensor in ours.items():
        if tensor.shape != theirs[name].shape:
            return f"{name} has the shape {tuple(theirs[name].shape)} there and {tuple(tensor.shape)} here"
    return None


def _incompatible(source: Run, config: RunConfig, left: dict[str, str]) -> UserError:
    part = "encoder" if "encoder" in left else next(iter(left))
    its_panels = source.config.shape.panel_shape
    if its_panels != config.shape.panel_shape:
        advice = f"It takes panels of shape {its_panels}, and this store has {config.shape.panel_shape}."
    else:
        advice = f"Leave out `recipe=` to train its own, '{source.config.recipe.name}', and keep its networks' sizes."
    return UserError(f"Cannot start from {source.path}: its {part} does not fit ({left[part]}). {advice}")


def _report(source: Run, step: int, config: RunConfig, taken: list[str], left: dict[str, str]) -> None:
    log.info(f"Took from {source.path}, at its step {step:,}: {', '.join(taken)}.")
    for name, reason in left.items():
        log.info(f"Starting afresh: {name} ({reason}).")
    # Weights can fit and yet have been trained for other inputs or other losses.
    theirs = source.config.recipe.settings(stages=False, runtime=False)
    ours = config.recipe.settings(stages=False, runtime=False)
    changes = [f"{key} (was {theirs[key]})" for key, value in ours.items() if theirs.get(key, value) != value]
    if changes:
        log.info(f"Settings that differ from that model's: {', '.join(changes)}.")
