"""The schema of `datasets.toml` and of a user's catalog."""

import math
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from rpmgen.errors import UserError, unknown
from rpmgen.factors import Factor, FactorSpace
from rpmgen.family import drawn_families
from rpmgen.images import MAX_SIDE
from rpmgen.store.manifest import Provenance

BUILT_IN = Path(__file__).parents[2] / "datasets.toml"
MAX_CATALOG_BYTES = 2**22
MAX_FACTORS = 16
MAX_VALUES = 2**15
MAX_CELLS = 100_000_000
MAX_PIXEL_VALUE = 2**32
LABEL_SUFFIXES = (".csv", ".tsv", ".txt", ".npy")

PathLike = str | os.PathLike[str]
Count = Annotated[int, Meta(ge=1, le=MAX_VALUES)]
Sha256 = Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$")]
Text = Annotated[str, Meta(pattern=r"^[^\x00]+$")]
Table = TypeVar("Table", bound=Struct)


class FactorEntry(Struct, frozen=True):
    size: Count
    levels: Count | None = None
    keep: tuple[int, ...] | None = None
    rule: bool = True
    ordered: bool = False
    names: tuple[str, ...] = ()
    column: Annotated[int, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        if self.levels and self.keep is not None:
            raise ValueError("Give `levels` or `keep`, not both")
        if self.levels and self.levels > self.size:
            raise ValueError(f"`levels` is {self.levels}, more than its size of {self.size}")
        kept = self.kept
        if not kept or len(set(kept)) < len(kept) or kept[0] < 0 or kept[-1] >= self.size:
            raise ValueError(f"`keep` must list different values from 0 to {self.size - 1}")
        if self.names and not len(self.names) == len(set(self.names)) == self.size:
            raise ValueError(f"`names` must list {self.size} different names, one for each value")

    @property
    def kept(self) -> tuple[int, ...]:
        if self.keep is not None:
            return tuple(sorted(self.keep))
        levels = self.levels or self.size
        return tuple(level * self.size // levels for level in range(levels))

    def factor(self, name: str) -> Factor:
        # A factor with one kept value has nothing to vary, so it cannot carry a rule.
        rule = self.rule and len(self.kept) > 1
        return Factor(name, self.size, self.kept, rule, self.ordered, value_names=self.names)


class Entry(Struct, frozen=True):
    """One dataset. After loading, `file` and a `labels` file are absolute paths."""

    factors: dict[str, FactorEntry] = {}
    file: Text | None = None
    urls: tuple[Annotated[str, Meta(pattern="^https?://.")], ...] = ()
    drawn: bool = False
    tints: str | None = None
    sha256: Sha256 | None = None
    other_sha256: tuple[Sha256, ...] = ()
    bytes: Annotated[int, Meta(ge=1)] | None = None
    images: Text | None = None
    labels: Text | None = None
    pattern: Text | None = None
    resize: int | tuple[int, ...] | None = None
    share_pictures: bool = False
    pixel_min: Annotated[float, Meta(ge=-MAX_PIXEL_VALUE, le=MAX_PIXEL_VALUE)] = 0
    pixel_max: Annotated[float, Meta(gt=0, le=MAX_PIXEL_VALUE)] | None = None
    transparent_as: Annotated[int, Meta(ge=0, le=255)] | None = None
    description: str = ""
    licence: str = ""
    citation: str = ""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.file, self.urls, self.drawn, self.tints))) > 1:
            raise ValueError("Give only one of `file`, `urls`, `drawn` and `tints`")
        if self.tints and self.factors:
            raise ValueError(f"It takes its factors from '{self.tints}', so remove its own")
        if not self.tints and not 1 <= len(self.factors) <= MAX_FACTORS:
            raise ValueError(f"It needs a `factors` table with 1 to {MAX_FACTORS} factors")
        cells = math.prod(factor.size for factor in self.factors.values())
        if cells > MAX_CELLS:
            raise ValueError(f"Its factors make a grid of {cells:,} images, and the limit is {MAX_CELLS:,}")
        if (self.drawn or self.tints) and (self.resize or self.pattern):
            raise ValueError("`resize` and `pattern` need a `file` or `urls`")
        sides = (self.resize, self.resize) if isinstance(self.resize, int) else self.resize
        if sides is not None and not (len(sides) == 2 and 1 <= min(sides) <= max(sides) <= MAX_SIDE):
            raise ValueError(f"`resize` must be a side or [height, width], of 1 to {MAX_SIDE} pixels")
        if self.pixel_min and (self.pixel_max is None or self.pixel_max <= self.pixel_min):
            raise ValueError("`pixel_min` needs a `pixel_max` above it")
        if len(set(self.columns.values())) < len(self.columns):
            raise ValueError("Two of its factors have the same `column`")
        try:
            re.compile(self.pattern or "")
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"`pattern` is no regular expression: {error}") from None

    @property
    def space(self) -> FactorSpace:
        return FactorSpace(tuple(entry.factor(name) for name, entry in self.factors.items()))

    @property
    def size(self) -> tuple[int, int] | None:
        """The height and width that `resize` asks for."""
        if isinstance(self.resize, int):
            return self.resize, self.resize
        return (self.resize[0], self.resize[1]) if self.resize else None

    @property
    def columns(self) -> dict[str, int]:
        """The column of a label array, for each factor that names one."""
        return {name: factor.column for name, factor in self.factors.items() if factor.column is not None}

    @property
    def labels_in_own_file(self) -> bool:
        return self.labels is not None and Path(self.labels).suffix.lower() in LABEL_SUFFIXES

    def labels_file(self, images: Path) -> Path:
        """Relative to the catalog, or else inside the folder of images."""
        path = Path(self.labels or "")
        for candidate in (path, images / path.name):
            if candidate.is_file():
                return candidate
        raise UserError(f"There is no labels file at {path}. A catalog's `labels` is relative to the catalog.")

    def provenance(self, name: str, sha256: str | None) -> Provenance:
        is_verified = sha256 is not None and sha256 in (self.sha256, *self.other_sha256)
        status = "verified" if is_verified else "unverified"
        return Provenance(name, status, sha256, self.licence, self.citation, self.size, self.transparent_as)


def load_catalog(catalog: PathLike | None = None) -> dict[str, Entry]:
    """The built-in datasets, then those of a user's catalog, which replace any of the same name."""
    entries = _read(BUILT_IN) | (_read(Path(catalog)) if catalog else {})
    for name, entry in entries.items():
        if name in drawn_families() or ":" in name:
            raise UserError(f"In {catalog}, `rpmgen build` would take [{name}] for a family of puzzles. Rename it.")
        if entry.tints and (entry.tints not in entries or entries[entry.tints].tints):
            raise UserError(f"In {catalog}, [{name}] tints '{entry.tints}', which is not an untinted dataset.")
    return entries


def find_entry(entries: dict[str, Entry], name: str) -> Entry:
    if name not in entries:
        raise UserError(
            f"{unknown('dataset', name, [*entries, *drawn_families()])} For your own data, pass a `catalog=`."
        )
    return entries[name]


def _read(path: Path) -> dict[str, Entry]:
    if not path.is_file():
        raise UserError(f"There is no catalog file at {path}. Check the path.")
    if path.stat().st_size > MAX_CATALOG_BYTES:
        raise UserError(f"{path} is too large for a catalog. Pass the TOML file that describes your data.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save the catalog as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes and a `pattern` in single ones, and "
            "write paths with forward slashes."
        ) from None
    return {name: _entry(table, path, name) for name, table in tables.items()}


def _entry(table: Any, path: Path, name: str) -> Entry:
    if not isinstance(table, dict):
        raise UserError(f"In {path}, `{name}` stands outside any dataset. Put it under a heading such as [my-data].")
    if isinstance(table.get("factors"), dict):
        table["factors"] = {
            factor: _convert(fields, FactorEntry, f"In {path}, factor '{factor}' of [{name}]")
            for factor, fields in table["factors"].items()
        }
    entry = _convert(table, Entry, f"In {path}, [{name}]")

    def located(relative: str) -> str:
        return str(path.absolute().parent / os.path.expanduser(relative.replace("\\", "/")))  # noqa: PTH111

    return replace(
        entry,
        file=entry.file and located(entry.file),
        labels=located(entry.labels) if entry.labels and entry.labels_in_own_file else entry.labels,
        sha256=entry.sha256 and entry.sha256.lower(),
        other_sha256=tuple(value.lower() for value in entry.other_sha256),
    )


def _convert(table: Any, kind: type[Table], place: str) -> Table:
    if not isinstance(table, dict):
        raise UserError(f"{place} must be a table such as {{ size = 3 }}, not {table!r}.")
    for key in table:
        if key not in kind.__struct_fields__:
            raise UserError(f"{place}: {unknown('key', key, kind.__struct_fields__)}")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise UserError(f"{place}: {str(error).replace('$.', '').replace(' | null', '')}.") from None
