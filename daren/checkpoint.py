"""Checkpoints: one safetensors file, with a format version and a checksum. Nothing in it can run code."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from rpmgen.errors import UserError
from rpmgen.files import write_whole
from rpmgen.store.hashes import checksum

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Checkpoint:
    """A model's weights at one step, with all that is needed to train on from there."""

    step: int
    seconds: float
    """The training time that led here."""
    model: dict[str, Tensor]
    optimizer: dict[str, Tensor]
    """Empty between two stages, since each starts a fresh optimizer."""
    config: str | None = None
    """In a packed model, the run's `config.json`."""

    def __repr__(self) -> str:
        return f"Checkpoint(step={self.step}, {len(self.model)} tensors)"

    @property
    def weights_hash(self) -> str:
        return _checksum(_storable("model/", self.model), {})

    def to_bytes(self) -> bytes:
        tensors = _storable("model/", self.model) | _storable("optimizer/", self.optimizer)
        metadata = {"format_version": str(FORMAT_VERSION), "step": str(self.step), "seconds": f"{self.seconds:.3f}"}
        if self.config is not None:
            metadata["run_config"] = self.config
        return safetensors.torch.save(tensors, metadata | {"checksum": _checksum(tensors, metadata)})

    def save(self, path: Path) -> None:
        write_whole(path, self.to_bytes())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with _opened(path) as file:
            metadata = file.metadata()
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
        if metadata.pop("checksum", None) != _checksum(tensors, metadata):
            raise _damaged(path)
        return cls(
            step=int(metadata["step"]),
            seconds=float(metadata["seconds"]),
            model=_under("model/", tensors),
            optimizer=_under("optimizer/", tensors),
            config=metadata.get("run_config"),
        )


def packed_config(path: Path) -> bytes | None:
    """The config inside a packed model, or None for a run's checkpoint. It reads no weights."""
    with _opened(path) as file:
        config = file.metadata().get("run_config")
    return None if config is None else config.encode()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            version = int(file.metadata()["format_version"])
            if version > FORMAT_VERSION:
                raise UserError(
                    f"{path} has checkpoint format {version}, and this daren reads up to {FORMAT_VERSION}. Upgrade it."
                )
            yield file
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise _damaged(path) from None


def _damaged(path: Path) -> UserError:
    if path.parent.name == "checkpoints":
        return UserError(f"The checkpoint {path} is damaged. Delete it, and the one before it will be used.")
    return UserError(f"{path} is damaged, or is not a model that `daren pack` wrote.")


def _storable(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _checksum(tensors: dict[str, Tensor], metadata: dict[str, str]) -> str:
    lines = [f"{key} {value}" for key, value in metadata.items()]
    for name, tensor in tensors.items():
        raw_bytes = tensor.flatten().view(torch.uint8).numpy()
        lines.append(f"{name} {tensor.dtype} {list(tensor.shape)} {checksum(raw_bytes)}")
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()
