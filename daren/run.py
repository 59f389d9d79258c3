"""A run's folder: `config.json`, `log.jsonl`, `checkpoints/`, `tensorboard/`, and `results.json` once evaluated."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch

from daren.batch import DataShape
from daren.checkpoint import FORMAT_VERSION, Checkpoint
from daren.config import Recipe
from daren.models.model import Model, build_model
from rpmgen.errors import UserError
from rpmgen.files import json_checksum, write_whole
from rpmgen.store.reader import Store, as_store

KEPT_CHECKPOINTS = 2


@dataclass(frozen=True)
class RunConfig:
    recipe: Recipe
    seed: int
    shape: DataShape
    store: str
    """Relative to the run's folder, so that the two can move together."""
    store_absolute: str
    store_hash: str
    memory_gb: float
    """The budget in force, which decides whether data is streamed, and so its order."""
    hardware: str
    versions: dict[str, str]


class Run:
    """Opens a run from its folder, or from one of its checkpoints, which then stands in for the latest."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        self.pinned = path if path.suffix == ".safetensors" else None
        self.folder = path.absolute().parent.parent if self.pinned else path
        file = self.folder / "config.json"
        if not file.is_file() or not path.exists():
            raise UserError(f"{path} is not a run or a run's checkpoint. Make one with `daren train`.")
        try:
            self.config = msgspec.convert(_read(file, "Restore it, or train again."), RunConfig)
        except msgspec.ValidationError as error:
            raise UserError(f"{file} does not describe a run: {error}.") from None

    @classmethod
    def create(cls, folder: Path, config: RunConfig) -> "Run":
        _write(folder / "config.json", msgspec.to_builtins(config))
        return cls(folder)

    @property
    def log_file(self) -> Path:
        return self.folder / "log.jsonl"

    def log(self) -> list[dict[str, Any]]:
        """A line that a kill cut short is left out."""
        lines = self.log_file.read_bytes().split(b"\n")[:-1] if self.log_file.exists() else []
        with suppress(ValueError, KeyError, TypeError):
            entries = [dict(json.loads(line)) for line in lines]
            if all(entry.pop("checksum") == _short_checksum(entry) for entry in entries):
                return entries
        raise UserError(f"{self.log_file} is damaged. Delete it; the checkpoints do not need it.")

    def results(self) -> dict[str, Any] | None:
        file = self.folder / "results.json"
        return _read(file, "Run `daren eval` on that run again.") if file.exists() else None

    def save_results(self, results: dict[str, Any]) -> None:
        _write(self.folder / "results.json", results)

    def checkpoints(self) -> dict[int, Path]:
        """By step, ascending."""
        paths = (self.folder / "checkpoints").glob("step-" + "[0-9]" * 10 + ".safetensors")
        return {int(path.stem.removeprefix("step-")): path for path in sorted(paths)}

    @property
    def finished(self) -> bool:
        return self.config.recipe.steps in self.checkpoints()

    def checkpoint(self) -> Checkpoint:
        if not self.pinned and not self.checkpoints():
            raise UserError(f"{self.folder} has no checkpoint yet. Train it with --resume.")
        return Checkpoint.load(self.pinned or list(self.checkpoints().values())[-1])

    def save(self, checkpoint: Checkpoint) -> None:
        """Keeps the latest checkpoints and the end of every stage."""
        checkpoint.save(self.folder / "checkpoints" / f"step-{checkpoint.step:010d}.safetensors")
        for step, path in list(self.checkpoints().items())[: -1 if self.finished else -KEPT_CHECKPOINTS]:
            if step not in self.config.recipe.stage_starts[1:]:
                path.unlink()

    def model(self, device: torch.device | str = "cpu", checkpoint: Checkpoint | None = None) -> Model:
        """The trained model, in evaluation mode."""
        model = build_model(self.config.recipe, self.config.shape, self.config.seed)
        try:
            model.load_state_dict((checkpoint or self.checkpoint()).model)
        except RuntimeError as error:
            raise UserError(f"The checkpoint in {self.folder} does not fit its model's code: {error}") from None
        return model.to(device).eval()

    def store(self, other: Store | str | os.PathLike[str] | None = None) -> Store:
        """The store that the run was trained on, or another with the same kind of panels."""
        if other is not None:
            store = as_store(other)
            if store.panel_shape != self.config.shape.panel_shape:
                raise UserError(
                    f"{self.folder} takes panels of shape {self.config.shape.panel_shape}, but {store.path} has "
                    f"{store.panel_shape}."
                )
            return store
        for path in (self.folder / self.config.store, Path(self.config.store_absolute)):
            if path.exists() and (store := Store(path)).manifest.content_hash == self.config.store_hash:
                return store
        raise UserError(
            f"The store that {self.folder} was trained on is no longer at {self.config.store_absolute}. "
            "Name a store after the run."
        )


def as_run(run: Run | str | os.PathLike[str]) -> Run:
    return run if isinstance(run, Run) else Run(run)


def log_line(entry: dict[str, Any]) -> str:
    return json.dumps(entry | {"checksum": _short_checksum(entry)}) + "\n"


def _short_checksum(entry: dict[str, Any]) -> str:
    return json_checksum(entry)[:8]


def _write(file: Path, content: dict[str, Any]) -> None:
    stored = {"format_version": FORMAT_VERSION, **content}
    write_whole(file, json.dumps(stored | {"checksum": json_checksum(stored)}, indent=2).encode())


def _read(file: Path, advice: str) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError):
        stored = dict(json.loads(file.read_bytes()))
        if (version := stored["format_version"]) > FORMAT_VERSION:
            raise UserError(
                f"{file} has run format {version}, and this daren reads up to {FORMAT_VERSION}. Upgrade it."
            )
        if stored.pop("checksum") == json_checksum(stored):
            del stored["format_version"]
            return stored
    raise UserError(f"{file} is damaged or was edited. {advice}")
