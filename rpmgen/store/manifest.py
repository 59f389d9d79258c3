"""A store's root attributes: what it holds, how it was made, and the checksums that prove it whole."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from rpmgen.errors import UserError
from rpmgen.factors import Factor, FactorSpace
from rpmgen.files import seal, unseal

FORMAT_VERSION = 1
CHECKSUM_KEY = "manifest_checksum"


@dataclass(frozen=True)
class Provenance:
    """Where the pixels came from."""

    name: str
    status: str
    """`verified` against a published hash, `unverified`, or `built-in`."""
    sha256: str | None = None
    licence: str = ""
    citation: str = ""
    resize: tuple[int, int] | None = None
    """The height and width that the catalog brought its images to."""
    transparent_as: int | None = None


@dataclass(frozen=True)
class ArrayRecord:
    """One array of a store, which is cut into shards along its first axis."""

    shape: tuple[int, ...]
    dtype: str
    shard_rows: int
    shards: tuple[str, ...]
    """The checksum of each shard's decoded bytes."""

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * np.dtype(self.dtype).itemsize

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.row_bytes


@dataclass(frozen=True)
class SplitRecord:
    """One split of a store."""

    count: int
    spec: dict[str, Any] = field(default_factory=dict)
    """What this split's puzzles may be, in its family's terms."""
    content_hash: str = ""


@dataclass(frozen=True)
class Manifest:
    """What a store holds and how it was made. A family describes it, and the writer adds the checksums and hashes."""

    family: str
    """A key of `rpmgen.family.FAMILIES`, or `MODULE:CLASS`: decides how rules are encoded and checked."""
    source: Provenance
    spec: dict[str, Any]
    splits: dict[str, SplitRecord]
    relations: tuple[str, ...] = ()
    factors: tuple[Factor, ...] = ()
    held_out: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    checksums: dict[str, ArrayRecord] = field(default_factory=dict)
    content_hash: str = ""
    generator_revision: int = 1
    """The `Spec.revision` that made a generated store. Stores that record none have the first."""

    def __post_init__(self) -> None:
        # These become the names of files, so a received store must not lead anywhere else with them.
        parts = [*self.splits, *(part for array in self.checksums for part in array.split("/"))]
        for part in parts:
            if not re.fullmatch(r"[\w-]+", part):
                raise ValueError(f"{part!r} cannot be the name of a split or an array")

    def __repr__(self) -> str:
        counts = {name: split.count for name, split in self.splits.items()}
        return f"<Manifest of {self.source.name}: family {self.family}, splits {counts}, hash {self.content_hash}>"

    @property
    def space(self) -> FactorSpace:
        return FactorSpace(self.factors)

    def to_attributes(self) -> dict[str, Any]:
        attributes = {
            "factor_names": self.space.names,
            "factor_sizes": self.space.sizes,
            "rule_factors": [factor.name for factor in self.factors if factor.rule],
            **msgspec.to_builtins(self),
        }
        return seal(attributes, FORMAT_VERSION, CHECKSUM_KEY)

    @classmethod
    def from_attributes(cls, attributes: dict[str, Any], origin: object) -> "Manifest":
        if not isinstance(attributes.get("format_version"), int):
            raise UserError(f"{origin} is not an rpmgen store: it has no manifest. Make one with `rpmgen build`.")
        advice = "Copy or build the store again."
        content, _ = unseal(attributes, FORMAT_VERSION, f"The manifest of {origin}", "store", advice, CHECKSUM_KEY)
        try:
            return msgspec.convert(content, cls)
        except msgspec.ValidationError as error:
            raise UserError(f"The manifest of {origin} is malformed: {error}.") from None
