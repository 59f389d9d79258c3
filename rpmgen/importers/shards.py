"""A worker's part of an import: decoding the files of one shard and writing it."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xxhash

from rpmgen.errors import UserError
from rpmgen.importers.containers import MAX_FILE_BYTES, MAX_SIDE_FILE_BYTES, PuzzleFile, read_limited
from rpmgen.importers.published import UNKNOWN, Decoded, Identity, PublishedFormat, halve
from rpmgen.npz import Malformed
from rpmgen.store.layout import PANELS, save_labels
from rpmgen.store.writer import ArrayWriter


@dataclass(frozen=True)
class Member:
    """One puzzle of the dataset, waiting for its shard to fill."""

    name: str
    identity: Identity
    fingerprint: bytes
    """Changes when its files do."""
    content: PuzzleFile | Decoded


@dataclass(frozen=True)
class Decoder:
    format: PublishedFormat
    size: int
    origin: Path

    def refusal(self, name: str, reason: object) -> UserError:
        return UserError(
            f"Cannot import {name} from {self.origin}: {reason}. Replace or remove it, then run the same command."
        )

    def member(self, file: PuzzleFile) -> Member:
        try:
            identity = self.format.identify(file.name)
        except Malformed as error:
            raise self.refusal(file.name, error) from None
        parts = [repr(identity).encode(), _state(file.content), _state(file.side_content)]
        return Member(file.name, identity, b"".join(map(xxhash.xxh3_64_digest, parts)), file)

    def decode(self, member: Member) -> Decoded:
        """The puzzle as its file has it."""
        file = member.content
        if isinstance(file, Decoded):
            return file
        try:
            content = _read(file.content, MAX_FILE_BYTES)
            side_content = None if file.side_content is None else _read(file.side_content, MAX_SIDE_FILE_BYTES)
            return self.format.decode(member.identity, content, side_content)
        except Malformed as error:
            raise self.refusal(member.name, error) from None

    def resized(self, member: Member) -> Decoded:
        """The puzzle at the store's size."""
        puzzle = self.decode(member)
        side = puzzle.panels.shape[-1]
        if side < self.size:
            raise UserError(f"{member.name} in {self.origin} has panels of {side}x{side}. Pass `size={side}`.")
        return puzzle if side == self.size else replace(puzzle, panels=halve(puzzle.panels))

    def smallest(self, member: Member) -> Member:
        """Decodes a file that is larger than its panels, so that no waiting shard takes more memory than its pixels."""
        file = member.content
        if isinstance(file, PuzzleFile) and isinstance(file.content, bytes):
            is_large = len(file.content) > PANELS * self.size**2
            return replace(member, content=self.resized(member)) if is_large else member
        return member


@dataclass(frozen=True)
class WrittenShard:
    """Where a shard's task left the arrays that are gathered at the end."""

    folder: Path
    count: int

    @property
    def label_file(self) -> Path:
        return self.folder / "labels.npy"

    @property
    def scene_file(self) -> Path:
        """It exists only if some panel of the shard could be read."""
        return self.folder / "scenes.npy"


@dataclass(frozen=True)
class ShardTask:
    decoder: Decoder
    label_shapes: dict[str, tuple[int, ...]]
    """Those of the first file, which every other must have too."""
    panels: ArrayWriter
    index: int
    members: list[Member]
    scratch: Path

    def run(self) -> WrittenShard:
        """Write the shard, unless an earlier attempt wrote it from the same files."""
        fingerprints = [repr(self.label_shapes).encode(), *(member.fingerprint for member in self.members)]
        attempts = self.scratch / str(self.index)
        shard = WrittenShard(attempts / xxhash.xxh3_128_hexdigest(b"".join(fingerprints)), len(self.members))
        if not (shard.label_file.exists() and self.panels.is_written(self.index)):
            shutil.rmtree(attempts, ignore_errors=True)
            shard.folder.mkdir(parents=True)
            self._write(shard)
        return shard

    def _write(self, shard: WrittenShard) -> None:
        size = self.decoder.size
        pixels = np.empty((shard.count, PANELS, size, size), np.uint8)
        scenes = np.full((shard.count, PANELS, *self.decoder.format.scene_axes.values()), UNKNOWN, np.uint8)
        labels = {name: np.empty((shard.count, *shape), np.uint8) for name, shape in self.label_shapes.items()}
        for row, member in enumerate(self.members):
            puzzle = self.decoder.resized(member)
            self._check_labels(member, puzzle)
            pixels[row] = puzzle.panels
            if puzzle.scenes is not None:
                scenes[row] = puzzle.scenes
            for name, values in puzzle.labels.items():
                labels[name][row] = values
        labels["source_id"] = np.array([member.identity.number for member in self.members], np.uint32)

        self.panels.write(self.index, pixels.reshape(-1, size, size, 1))
        if (scenes != UNKNOWN).any():
            np.save(shard.scene_file, np.concatenate(scenes))
        # The labels come last, since their file marks the shard as finished.
        first_puzzle = self.panels.rows(self.index).start // PANELS
        save_labels(shard.label_file, first_puzzle, [member.identity.split for member in self.members], labels)

    def _check_labels(self, member: Member, puzzle: Decoded) -> None:
        shapes = {name: values.shape for name, values in puzzle.labels.items()}
        differing = sorted({name for name, _ in shapes.items() ^ self.label_shapes.items()})
        if differing:
            reason = f"it and the first file do not both have {', '.join(differing)}, in one shape"
            raise self.decoder.refusal(member.name, reason)


def _state(content: bytes | Path | None) -> bytes:
    if isinstance(content, Path):
        status = content.stat()
        return f"{status.st_size} {status.st_mtime_ns}".encode()
    return content or b""


def _read(content: bytes | Path, max_bytes: int) -> bytes:
    if isinstance(content, bytes):
        return content
    if not content.is_file():
        raise Malformed(f"{content.name} is not a regular file")
    with content.open("rb") as file:
        return read_limited(file, content, max_bytes)
