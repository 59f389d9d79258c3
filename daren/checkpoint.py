"""Checkpoints: one safetensors file, with a format version and a checksum. Nothing in it can run code."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from rpmgen.errors import UserError
from rpmgen.files import replacing
from rpmgen.store.hashes import checksum

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    step: int
    seconds: float
    """The training time that led here."""
    model: dict[str, Tensor]
    optimizer: dict[str, Tensor]
    """Empty between stages, since each stage starts a fresh optimizer."""

    def save(self, path: Path) -> None:
        parts = {"model": self.model, "optimizer": self.optimizer}
        tensors = {
            f"{part}/{name}": tensor.detach().cpu().contiguous()
            for part, state in parts.items()
            for name, tensor in state.items()
        }
        metadata = {"format_version": str(FORMAT_VERSION), "step": str(self.step), "seconds": f"{self.seconds:.3f}"}
        with replacing(path) as temporary:
            temporary.write_bytes(
                safetensors.torch.save(tensors, metadata | {"checksum": _checksum(tensors, metadata)})
            )

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        damaged = UserError(f"The checkpoint {path} is damaged. Delete it, and the one before it will be used.")
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata()
                tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            version = int(metadata["format_version"])
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            raise damaged from None
        if version > FORMAT_VERSION:
            raise UserError(
                f"{path} has checkpoint format {version}, and this daren reads up to {FORMAT_VERSION}. Upgrade it."
            )
        if metadata.pop("checksum", None) != _checksum(tensors, metadata):
            raise damaged
        model, optimizer = (
            {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
            for prefix in ("model/", "optimizer/")
        )
        return cls(int(metadata["step"]), float(metadata["seconds"]), model, optimizer)


def _checksum(tensors: dict[str, Tensor], metadata: dict[str, str]) -> str:
    lines = [f"{key} {value}" for key, value in metadata.items()]
    for name, tensor in tensors.items():
        lines.append(
            f"{name} {tensor.dtype} {list(tensor.shape)} {checksum(tensor.flatten().view(torch.uint8).numpy())}"
        )
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()
