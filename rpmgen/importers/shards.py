"""A worker's part of an import: decoding the files of one shard and writing it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xxhash

from rpmgen.errors import UserError
from rpmgen.importers.containers import read_limited
from rpmgen.importers.formats import Format, Identity
from rpmgen.importers.npz import Malformed
from rpmgen.store.layout import PANELS, save_labels
from rpmgen.store.writer import ArrayWriter


@dataclass(frozen=True)
class Member:
    name: str
    identity: Identity
    content: Path | bytes | dict[str, np.ndarray]
    """A file to read, its bytes, or its decoded arrays."""

    def fingerprint(self) -> bytes:
        """Changes when the file does."""
        if isinstance(self.content, Path):
            status = self.content.stat()
            parts = [f"{status.st_size} {status.st_mtime_ns}".encode()]
        else:
            parts = [self.content] if isinstance(self.content, bytes) else [a.tobytes() for a in self.content.values()]
        return b"".join(map(xxhash.xxh3_64_digest, [repr(self.identity).encode(), *parts]))


@dataclass(frozen=True)
class Decoder:
    format: Format
    size: int
    origin: Path

    def refusal(self, name: str, reason: object) -> UserError:
        return UserError(
            f"Cannot import {name} from {self.origin}: {reason}. Replace or remove it, then run the same command."
        )

    def decode(self, member: Member) -> dict[str, np.ndarray]:
        content = member.content
        if isinstance(content, dict):
            return content
        if isinstance(content, Path):
            if not content.is_file():
                raise self.refusal(member.name, "it is not a regular file")
            with content.open("rb") as file:
                content = read_limited(file, content)
        try:
            return self.format.decode(content, self.size)
        except Malformed as error:
            raise self.refusal(member.name, error) from None

    def smallest(self, member: Member) -> Member:
        """Decodes a file that is larger than its panels, so that no waiting shard takes more memory than its pixels."""
        large = isinstance(member.content, bytes) and len(member.content) > PANELS * self.size**2
        return replace(member, content=self.decode(member)) if large else member


@dataclass(frozen=True)
class ShardTask:
    decoder: Decoder
    arrays: tuple[str, ...]
    """Those of the first file, which every other must have too."""
    panels: ArrayWriter
    index: int
    members: list[Member]
    scratch: Path

    def run(self) -> tuple[Path, int]:
        """Write the shard, unless an earlier attempt wrote it from the same files. Gives its labels and their count."""
        fingerprint = xxhash.xxh3_128_hexdigest(b"".join(member.fingerprint() for member in self.members))
        folder = self.scratch / str(self.index)
        label_file = folder / f"{fingerprint}-{'-'.join(self.arrays)}.npy"
        if not (label_file.exists() and self.panels.is_written(self.index)):
            for stale in folder.glob("*.npy"):
                stale.unlink()
            self._write(label_file)
        return label_file, len(self.members)

    def _write(self, label_file: Path) -> None:
        size, identities = self.decoder.size, [member.identity for member in self.members]
        pixels = np.empty((len(self.members), PANELS, size, size), np.uint8)
        decoded = []
        for row, member in enumerate(self.members):
            arrays = dict(self.decoder.decode(member))
            if differing := sorted(set(arrays) ^ set(self.arrays)):
                raise self.decoder.refusal(member.name, f"only one of it and the first file has {', '.join(differing)}")
            pixels[row] = arrays.pop("panels")
            decoded.append(arrays)
        labels = {name: np.stack([arrays[name] for arrays in decoded]) for name in decoded[0]}
        labels["source_id"] = np.array([identity.number for identity in identities], np.uint32)
        if self.decoder.format.layouts:
            labels["layout"] = np.array([identity.layout for identity in identities], np.uint8)
            labels["direction"] = np.zeros(len(identities), np.uint8)  # RAVEN's rules all run along rows.
        self.panels.write(self.index, pixels.reshape(-1, size, size, 1))
        first_puzzle = self.panels.rows(self.index).start // PANELS
        save_labels(label_file, first_puzzle, [identity.split for identity in identities], labels)
