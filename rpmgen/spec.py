"""What a user asks of a build: the `Spec` decides a store's content, and the `BuildOptions` do not."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self

import msgspec

from rpmgen.errors import UserError, require_between, unknown
from rpmgen.puzzles import DIRECTIONS, SPLITS
from rpmgen.store.manifest import Manifest, Provenance, SplitRecord

MAX_SEED = 2**63 - 1


@dataclass(frozen=True)
class Spec:
    """The settings that every generated family has. A family's own spec adds fields and may change the defaults.

    `rpmgen build` passes each option that was given to the field of the same name.
    """

    family: ClassVar[str]
    """The family's key in `rpmgen.family.FAMILIES`, or `MODULE:CLASS` for one outside the package."""
    revision: ClassVar[int] = 1
    """The generator's revision. Raise it whenever the same spec would give other puzzles than before."""
    max_puzzles: ClassVar[int] = 100_000_000
    """The limit for each split."""
    possible_directions: ClassVar[tuple[str, ...]] = DIRECTIONS

    train: int = 100_000
    val: int = 1_000
    test: int = 1_000
    seed: int = 0
    _: KW_ONLY
    directions: tuple[str, ...] = ("rows",)
    """The lines along which rules may run: `rows`, `columns` or both."""

    def __post_init__(self) -> None:
        for split in SPLITS:
            require_between(split, getattr(self, split), 0, self.max_puzzles)
        if not self.counts:
            raise UserError("Every split is empty. Ask for some puzzles with `train=`, `val=` or `test=`.")
        require_between("seed", self.seed, 0, MAX_SEED)
        self.require_names("directions", "direction", self.possible_directions)

    def require_list(self, field: str) -> None:
        """Refuse an empty list, or a bare string, in a field that is not None."""
        values = getattr(self, field)
        if values is not None and (isinstance(values, str) or len(values) == 0):
            raise UserError(f"`{field}=` needs a list with at least one entry.")

    def require_names(self, field: str, kind: str, known: tuple[str, ...]) -> None:
        """As `require_list`, and refuse an entry that is not one of the `known` names of this `kind`."""
        self.require_list(field)
        for name in getattr(self, field) or ():
            if name not in known:
                raise unknown(kind, name, known)

    @property
    def counts(self) -> dict[str, int]:
        """The number of puzzles in each split that is not empty."""
        return {split: getattr(self, split) for split in SPLITS if getattr(self, split)}

    @classmethod
    def from_options(cls, name: str, options: Mapping[str, Any]) -> Self:
        """The spec for `rpmgen build NAME`. An option that is no field of this spec is refused."""
        own = {field.name for field in fields(cls)}
        given = dict(options)
        if "grid" not in own:  # `--no-grid` is harmless for a family that never has one.
            given.pop("grid", None)
        for option in given:
            if option not in own:
                raise UserError(f"`{option}=` does not apply to {name}. Leave it out.")
        return cls(**given)

    def manifest(self, **details: Any) -> Manifest:
        """The manifest of this spec's store. `details` are further fields of `Manifest`, such as `relations`."""
        defaults: dict[str, Any] = {
            "source": Provenance(self.family, "built-in"),
            "splits": {split: SplitRecord(count) for split, count in self.counts.items()},
        }
        return Manifest(
            family=self.family,
            spec=msgspec.to_builtins(self),
            generator_revision=self.revision,
            **(defaults | details),
        )


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """Where a build finds its files, and how it runs. `build_store` explains the fields."""

    catalog: str | os.PathLike[str] | None = None
    file: str | os.PathLike[str] | None = None
    data_dir: str | os.PathLike[str] | None = None
    workers: int | None = None
    scheduler: str | None = None
    overwrite: bool = False
    original: Manifest | None = None

    @property
    def expected_hash(self) -> str | None:
        """The content hash that a rebuild must give."""
        return self.original.content_hash if self.original else None
