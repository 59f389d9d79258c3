"""Imports a folder or an archive in one pass.

1. Files arrive in any order, and wait with others of their split until they fill a shard.
2. A worker decodes and writes each shard. What is left of the splits at the end shares the last shards.
3. The shards' labels become the splits' arrays.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from rpmgen.errors import UserError
from rpmgen.importers.containers import Container
from rpmgen.importers.formats import PGM, RAVEN, SIDE, Format
from rpmgen.importers.npz import Malformed
from rpmgen.importers.shards import Decoder, Member, ShardTask
from rpmgen.progress import progress
from rpmgen.puzzles import SPLITS
from rpmgen.store.layout import check_size, declare_panels, puzzles_per_shard, write_splits
from rpmgen.store.manifest import Manifest, Provenance, SplitRecord
from rpmgen.store.reader import Store
from rpmgen.store.writer import StoreWriter, writing_store
from rpmgen.workers import start_workers

PGM_REGIMES = {
    "attr.rels": "held-out-triples",
    "attr.rel.pairs": "held-out-triple-pairs",
    "attrs.pairs": "held-out-attribute-pairs",
    "attrs.shape.color": "held-out-shape-colour",
    "attrs.line.type": "held-out-line-type",
}
"""The published names that differ from ours."""


def import_pgm(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    size: int = 80,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Store:
    """Import one regime of PGM from its tar.gz or its unpacked folder, or finish an interrupted import."""
    return _import(PGM, Path(path), out, size, workers, scheduler, overwrite)


def import_raven(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    size: int = 80,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Store:
    """Import RAVEN, I-RAVEN or RAVEN-FAIR from a folder or a zip, or finish an interrupted import."""
    return _import(RAVEN, Path(path), out, size, workers, scheduler, overwrite)


def _import(
    form: Format,
    path: Path,
    out: str | os.PathLike[str],
    size: int,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> Store:
    check_size(size)
    container, decoder = Container(path), Decoder(form, size, path)
    counts: Counter[str] = Counter()
    members = _members(container, decoder, counts)
    first = next(members, None)
    if first is None:
        raise UserError(f"{path} holds no {form.naming} files. `rpmgen list` says how to get them.")
    arrays = tuple(decoder.decode(first))

    # The plan leaves the source out: each shard remembers its files, so mending one file keeps the other shards.
    plan = {"import": form.family, "size": size}
    with (
        writing_store(out, plan, overwrite=overwrite, keep_if_refused=True) as writer,
        start_workers(workers, scheduler) as pool,
    ):
        label_files = []
        with progress("Importing", None, " puzzles") as bar:
            for label_file, count in pool.map(ShardTask.run, _tasks(writer, decoder, arrays, chain([first], members))):
                label_files.append(label_file)
                bar.update(count)
        splits = {split: counts[split] for split in SPLITS if counts[split]}
        write_splits(writer, splits, label_files, {"rules": ("rule", "meta_column")})
        manifest = Manifest(
            family=form.family,
            source=Provenance(form.family, "unverified", container.sha256, form.licence, form.citation),
            spec=_spec(form, first.identity.variant, size),
            splits={split: SplitRecord(count) for split, count in splits.items()},
        )
        return writer.finish(manifest, pool)


def _spec(form: Format, variant: str, size: int) -> dict[str, Any]:
    resizing = "none" if size == SIDE else "mean of 2x2 blocks, halves rounded up"
    own = {"layouts": list(form.layouts)} if form.layouts else {"regime": PGM_REGIMES.get(variant, variant)}
    return {"size": size, "resizing": resizing, **own}


def _members(container: Container, decoder: Decoder, counts: Counter[str]) -> Iterator[Member]:
    """Counts the files by split, and refuses any that cannot belong to one dataset."""
    seen: defaultdict[tuple[str, int, int], int] = defaultdict(int)  # One bit a file, 1,024 to a key.
    variant = None
    for name, content in container.files():
        try:
            identity = decoder.format.identify(name)
        except Malformed as error:
            raise decoder.refusal(name, error) from None
        variant = variant or identity.variant
        if identity.variant != variant:
            raise UserError(f"{container.path} mixes the regimes {variant} and {identity.variant}. Import each alone.")
        key, bit = (identity.split, identity.layout, identity.number // 1024), 1 << identity.number % 1024
        if seen[key] & bit:
            raise decoder.refusal(name, "an earlier file has the same split and number, so datasets may be mixed")
        seen[key] |= bit
        counts[identity.split] += 1
        yield decoder.smallest(Member(name, identity, content))


def _tasks(
    writer: StoreWriter, decoder: Decoder, arrays: tuple[str, ...], members: Iterator[Member]
) -> Iterator[ShardTask]:
    per_shard = puzzles_per_shard(decoder.size)
    waiting: dict[str, list[Member]] = {split: [] for split in SPLITS}
    # The length is unknown until the end. It starts beyond an earlier attempt's shards, which shrinking would delete.
    index, room = 0, 64 + max((int(path.name) for path in writer.scratch.glob("[0-9]*")), default=0)
    panels = declare_panels(writer, room * per_shard, decoder.size)
    for member in members:
        batch = waiting[member.identity.split]
        batch.append(member)
        if len(batch) == per_shard:
            if index == panels.shard_count:
                panels = declare_panels(writer, 2 * index * per_shard, decoder.size)
            yield ShardTask(decoder, arrays, panels, index, batch, writer.scratch)
            waiting[member.identity.split], index = [], index + 1
    rest = list(chain(*waiting.values()))
    panels = declare_panels(writer, index * per_shard + len(rest), decoder.size)
    for shard, start in enumerate(range(0, len(rest), per_shard), index):
        yield ShardTask(decoder, arrays, panels, shard, rest[start : start + per_shard], writer.scratch)
