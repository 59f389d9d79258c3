"""A run's folder: `config.json`, `log.jsonl`, `checkpoints/`, `tensorboard/`, and its results once evaluated."""

import json
import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import torch

from daren.checkpoint import Checkpoint, packed_config
from daren.migration import recipe_from_format_1, without_unbuilt_parts
from daren.models.build import build_model
from daren.models.model import Model
from daren.run_config import RunConfig, TrainingData, relative_path
from rpmgen.errors import UserError
from rpmgen.files import json_checksum, seal, unseal, write_whole
from rpmgen.plugins import require_allowed
from rpmgen.store.reader import Store, as_store

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
KEPT_CHECKPOINTS = 2
# Hexadecimal digits: enough to notice damage in a log's line, and to tell a run's stores apart in a file's name.
LINE_CHECKSUM_DIGITS = 8
STORE_HASH_DIGITS = 16


class Run:
    """Opens a run's folder, one of its checkpoints, or a packed model. Opening imports no code that the run names."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        self.pinned = path if path.suffix == ".safetensors" and not path.is_dir() else None
        """The file that was opened, which stands in for the latest checkpoint."""
        if not path.exists():
            raise UserError(f"{path} does not exist, so it is not a run. Make one with `daren train`.")
        packed = packed_config(path) if self.pinned else None
        self.is_packed = packed is not None
        if packed is not None:
            self.folder = path.absolute().parent
            self.config = _parse_config(packed, path)
            return
        self.folder = path.absolute().parent.parent if self.pinned else path
        file = self.folder / "config.json"
        if not file.is_file():
            raise UserError(f"{path} is not a run, a run's checkpoint or a packed model. Make one with `daren train`.")
        self.config = _parse_config(file.read_bytes(), file)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, recipe={self.config.recipe.name!r}, seed={self.config.seed})"

    @staticmethod
    def exists(folder: Path) -> bool:
        """Whether `folder` holds a run, perhaps a damaged one. Other programs write a `config.json` too."""
        file = folder / "config.json"
        if not file.is_file():
            return False
        content = file.read_bytes()
        return (b'"format_version"' in content and b'"recipe"' in content) or any(_checkpoint_files(folder))

    @classmethod
    def create(cls, folder: Path, config: RunConfig) -> "Run":
        write_whole(folder / "config.json", _sealed(config.to_json()))
        return cls(folder)

    @property
    def path(self) -> Path:
        """What was opened."""
        return self.pinned or self.folder

    @property
    def log_file(self) -> Path:
        return self.folder / "log.jsonl"

    def log(self) -> list[dict[str, Any]]:
        """The log's entries. A line that a kill cut short is left out, and so, with a warning, is a damaged one."""
        if self.is_packed or not self.log_file.exists():
            return []
        whole_lines = self.log_file.read_bytes().split(b"\n")[:-1]
        entries = [entry for entry in map(_parse_log_line, whole_lines) if entry is not None]
        if damaged := len(whole_lines) - len(entries):
            log.warning(f"{self.log_file} is damaged: {damaged} of its {len(whole_lines)} lines are left out.")
        return entries

    def results(self, store_hash: str | None = None) -> dict[str, Any] | None:
        """What `evaluate` found on that store, by default the run's own."""
        file = self._results_file(store_hash or self.config.store_hash)
        return _read_results(file) if not self.is_packed and file.exists() else None

    def all_results(self) -> list[dict[str, Any]]:
        """On the run's own store, then on each other one."""
        if self.is_packed:
            return []
        others = sorted(self.folder.glob("results/" + "[0-9a-f]" * STORE_HASH_DIGITS + ".json"))
        return [_read_results(file) for file in (self.folder / "results.json", *others) if file.exists()]

    def save_results(self, results: dict[str, Any]) -> None:
        write_whole(self._results_file(results["store_hash"]), _sealed(results))

    def checkpoints(self) -> dict[int, Path]:
        """By step, ascending."""
        files = [] if self.is_packed else _checkpoint_files(self.folder)
        return {int(file.stem.removeprefix("step-")): file for file in files}

    @property
    def finished(self) -> bool:
        return self.config.recipe.steps in self.checkpoints()

    def checkpoint(self) -> Checkpoint:
        if self.pinned:
            return Checkpoint.load(self.pinned)
        files = list(self.checkpoints().values())
        if not files:
            raise UserError(f"{self.folder} has no checkpoint yet. Train it with `resume=True`.")
        return Checkpoint.load(files[-1])

    def save(self, checkpoint: Checkpoint) -> None:
        """Keeps the latest checkpoints and the end of every stage, also where a lengthened one once ended."""
        checkpoint.save(self.folder / "checkpoints" / f"step-{checkpoint.step:010d}.safetensors")
        kept_count = 1 if self.finished else KEPT_CHECKPOINTS
        stage_ends = (*self.config.recipe.stage_starts[1:], *self.config.lengthened_from)
        for step, file in list(self.checkpoints().items())[:-kept_count]:
            if step not in stage_ends:
                file.unlink()

    def why_no_accuracy(self, step: int) -> str | None:
        """None if the reasoner had been trained by `step`. An untrained one's accuracy is noise."""
        recipe = self.config.recipe
        stages = zip(recipe.stages, recipe.stage_starts, strict=True)
        starts = [start for stage, start in stages if stage.reason and stage.steps]
        if (starts and step > starts[0]) or (self.config.init and self.config.init.reasoned):
            return None
        if not starts:
            return "no stage of this run trains a reasoner"
        return f"the reasoner has had no step: it starts after step {starts[0]:,}, and this is step {step:,}"

    def training_data(self) -> tuple[TrainingData, ...] | None:
        """The stores that this model learned from, those of its `init` included. None where one is unknown."""
        own = self.config.data
        if own is None and (store := self._own_store()):
            own = TrainingData.of(store)
        inherited = self.config.init.training_data if self.config.init else ()
        return None if own is None or inherited is None else (own, *inherited)

    def model(self, device: torch.device | str = "cpu", checkpoint: Checkpoint | None = None) -> Model:
        """The trained model, in evaluation mode. If it has parts of your own, import their modules first."""
        require_allowed(self.config.recipe.own_parts, self.path)
        model = build_model(self.config.recipe, self.config.shape, self.config.seed)
        weights = without_unbuilt_parts(checkpoint or self.checkpoint(), model).model
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            raise UserError(f"The weights of {self.path} do not fit its model's code: {error}") from None
        return model.to(device).eval()

    def store(self, other: Store | str | os.PathLike[str] | None = None) -> Store:
        """The store that the run was trained on, or another with the same kind of panels."""
        store = self._own_store() if other is None else as_store(other)
        if store is None:
            raise UserError(
                f"The store that {self.path} was trained on is no longer at {self.config.store_absolute}. "
                f"Give a store's path too, as in `daren eval {self.path} STORE`."
            )
        if store.panel_shape != self.config.shape.panel_shape:
            raise UserError(
                f"{self.path} takes panels of shape {self.config.shape.panel_shape}, but {store.path} has "
                f"{store.panel_shape}."
            )
        return store

    def packed(self, folder: Path) -> Checkpoint:
        """The weights with the config inside, for a file in `folder`. It has no optimizer and no absolute path."""
        training_data = self.training_data()
        config = replace(
            self.config,
            store=relative_path(self.folder / self.config.store, folder),
            store_absolute=Path(self.config.store_absolute).name,
            data=training_data[0] if training_data else self.config.data,
        )
        return replace(self.checkpoint(), optimizer={}, config=_sealed(config.to_json()).decode())

    def _own_store(self) -> Store | None:
        for path in (self.folder / self.config.store, Path(self.config.store_absolute)):
            if path.exists() and (store := Store(path)).manifest.content_hash == self.config.store_hash:
                return store
        return None

    def _results_file(self, store_hash: str) -> Path:
        if store_hash == self.config.store_hash:
            return self.folder / "results.json"
        return self.folder / "results" / f"{json_checksum(store_hash)[:STORE_HASH_DIGITS]}.json"


def as_run(run: Run | str | os.PathLike[str]) -> Run:
    return run if isinstance(run, Run) else Run(run)


def log_line(entry: dict[str, Any]) -> str:
    return json.dumps(entry | {"checksum": json_checksum(entry)[:LINE_CHECKSUM_DIGITS]}) + "\n"


def _parse_log_line(line: bytes) -> dict[str, Any] | None:
    try:
        entry = dict(json.loads(line))
    except (ValueError, TypeError):
        return None
    checksum = entry.pop("checksum", None)
    return entry if checksum == json_checksum(entry)[:LINE_CHECKSUM_DIGITS] else None


def _checkpoint_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("checkpoints/step-" + "[0-9]" * 10 + ".safetensors"))


def _sealed(content: dict[str, Any]) -> bytes:
    return json.dumps(seal(content, FORMAT_VERSION), indent=2).encode()


def _read_results(file: Path) -> dict[str, Any]:
    return unseal(file.read_bytes(), FORMAT_VERSION, file, "run", "Run `daren eval` on that run again.")[0]


def _parse_config(sealed: bytes, origin: Path) -> RunConfig:
    stored, version = unseal(sealed, FORMAT_VERSION, origin, "run", "Restore it, or train again.")
    try:
        if version == 1:
            stored["recipe"] = recipe_from_format_1(stored["recipe"])
        return RunConfig.from_json(stored)
    except (msgspec.ValidationError, KeyError) as error:
        raise UserError(f"{origin} does not describe a run: {error}.") from None
