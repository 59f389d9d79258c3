"""Imports a folder or an archive as a stream.

1. Files arrive in any order, and wait with others of their split until they fill a shard.
2. A worker decodes and writes each shard. What is left of the splits at the end shares the last shards.
3. The shards' labels become the splits' arrays, and their scenes become `scenes`.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError, unknown
from rpmgen.family import FAMILIES, family_class
from rpmgen.importers.containers import Container
from rpmgen.importers.published import UNKNOWN, Identity, ImportedFamily, PublishedFormat
from rpmgen.importers.shards import Decoder, Member, ShardTask, WrittenShard
from rpmgen.progress import progress
from rpmgen.puzzles import SPLITS
from rpmgen.store.layout import PANELS, check_size, declare_panels, puzzles_per_shard, write_splits
from rpmgen.store.manifest import Manifest, Provenance, SplitRecord
from rpmgen.store.reader import Store
from rpmgen.store.writer import StoreWriter, in_shards, writing_store
from rpmgen.workers import start_workers

SPARE_SHARDS = 64
"""The room that `panels` starts with, since its length is unknown until the end."""
PUZZLES_PER_SCENE_SHARD = 4096


def import_pgm(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    size: int = 80,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Store:
    """Import one regime of PGM from its tar.gz or its unpacked folder. The arguments are `import_puzzles`'s."""
    return import_puzzles("pgm", path, out, size=size, workers=workers, scheduler=scheduler, overwrite=overwrite)


def import_raven(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    size: int = 80,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Store:
    """Import RAVEN, I-RAVEN or RAVEN-FAIR from a folder or an archive. The arguments are `import_puzzles`'s."""
    return import_puzzles("raven", path, out, size=size, workers=workers, scheduler=scheduler, overwrite=overwrite)


def import_puzzles(
    family: str,
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    size: int = 80,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Store:
    """Make the store `out` from a family's published files, or finish an interrupted import of them.

    `path` is a folder, a zip, a tar or a tar.gz. `size` is the side of the stored panels, 80 or 160. The work is shared
    among `workers` processes, or sent to the Dask `scheduler` at that address.
    """
    check_size(size)
    published = _published_format(family)
    container = Container(Path(path), published.side_suffix)
    decoder = Decoder(published, size, Path(path))
    counts: Counter[str] = Counter()
    members = _members(container, decoder, counts)
    first = next(members, None)
    if first is None:
        raise UserError(f"{path} holds no {published.naming} files. `rpmgen list` says how to get them.")
    example = decoder.decode(first)
    label_shapes = {name: values.shape for name, values in example.labels.items()}
    resizing = "none" if example.panels.shape[-1] == size else "mean of 2x2 blocks, halves rounded up"

    # The plan leaves the source out: each shard remembers its files, so mending one file keeps the other shards.
    plan = {"import": family, "size": size}
    with (
        writing_store(out, plan, overwrite=overwrite, keep_if_refused=True) as writer,
        start_workers(workers, scheduler) as pool,
    ):
        shards = []
        with progress("Importing", None, " puzzles") as bar:
            for shard in pool.map(ShardTask.run, _tasks(writer, decoder, label_shapes, chain([first], members))):
                shards.append(shard)
                bar.update(shard.count)
        splits = {split: counts[split] for split in SPLITS if counts[split]}
        write_splits(writer, splits, [shard.label_file for shard in shards], published.label_axes)
        if any(shard.scene_file.exists() for shard in shards):
            _write_scenes(writer, shards, published.scene_axes)
        manifest = Manifest(
            family=family,
            source=Provenance(family, "unverified", container.sha256, published.licence, published.citation),
            spec={"size": size, "resizing": resizing, **published.spec(first.identity)},
            splits={split: SplitRecord(count) for split, count in splits.items()},
        )
        return writer.finish(manifest, pool)


def _published_format(name: str) -> PublishedFormat:
    if name in FAMILIES or ":" in name:
        family = family_class(name)
        if issubclass(family, ImportedFamily):
            return family.published_format
    importable = [known for known in FAMILIES if issubclass(family_class(known), ImportedFamily)]
    raise unknown("published dataset", name, importable)


class _SeenFiles:
    """A set of identities that takes one bit for each, since PGM has 1.4 million files."""

    NUMBERS_PER_MASK = 1024

    def __init__(self) -> None:
        self._masks: defaultdict[tuple[str, str, int], int] = defaultdict(int)

    def add(self, identity: Identity) -> bool:
        """False if it was there already."""
        group, bit = divmod(identity.number, self.NUMBERS_PER_MASK)
        key = (identity.split, identity.layout, group)
        is_new = not self._masks[key] >> bit & 1
        self._masks[key] |= 1 << bit
        return is_new


def _members(container: Container, decoder: Decoder, counts: Counter[str]) -> Iterator[Member]:
    """Counts the files by split, and refuses any that cannot belong to one dataset."""
    seen = _SeenFiles()
    regime = None
    for file in container.files():
        member = decoder.member(file)
        identity = member.identity
        regime = regime or identity.regime
        if identity.regime != regime:
            raise UserError(f"{container.path} mixes the regimes {regime} and {identity.regime}. Import each alone.")
        if not seen.add(identity):
            raise decoder.refusal(file.name, "an earlier file has the same split and number, so datasets may be mixed")
        counts[identity.split] += 1
        yield member


def _tasks(
    writer: StoreWriter, decoder: Decoder, label_shapes: dict[str, tuple[int, ...]], members: Iterator[Member]
) -> Iterator[ShardTask]:
    per_shard = puzzles_per_shard(decoder.size)
    waiting: dict[str, list[Member]] = {split: [] for split in SPLITS}
    # Start beyond an earlier attempt's shards, which shrinking the array would delete.
    earlier_shards = max((int(path.name) for path in writer.scratch.glob("[0-9]*")), default=0)
    panels = declare_panels(writer, (earlier_shards + SPARE_SHARDS) * per_shard, decoder.size)
    index = 0
    for member in members:
        split = member.identity.split
        waiting[split].append(decoder.smallest(member))
        if len(waiting[split]) == per_shard:
            if index == panels.shard_count:
                panels = declare_panels(writer, 2 * index * per_shard, decoder.size)
            yield ShardTask(decoder, label_shapes, panels, index, waiting[split], writer.scratch)
            waiting[split] = []
            index += 1
    rest = list(chain(*waiting.values()))
    panels = declare_panels(writer, index * per_shard + len(rest), decoder.size)
    for shard, start in enumerate(range(0, len(rest), per_shard), index):
        yield ShardTask(decoder, label_shapes, panels, shard, rest[start : start + per_shard], writer.scratch)


def _write_scenes(writer: StoreWriter, shards: list[WrittenShard], axes: Mapping[str, int]) -> None:
    def scenes_of(shard: WrittenShard) -> np.ndarray:
        if shard.scene_file.exists():
            return np.load(shard.scene_file)
        return np.full((shard.count * PANELS, *axes.values()), UNKNOWN, np.uint8)

    shape = (sum(shard.count for shard in shards) * PANELS, *axes.values())
    scenes = writer.array("scenes", shape, np.uint8, ("panel", *axes), PUZZLES_PER_SCENE_SHARD * PANELS)
    for index, values in enumerate(in_shards(map(scenes_of, shards), scenes.shard_rows)):
        scenes.write(index, values)
