"""What a loader serves, as indices: a split's puzzles, or the grid's pictures."""

from dataclasses import dataclass

import numpy as np

from rpmgen.errors import UserError
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store

# NumPy widens indices to 64 bits, so a large table of them is worked through in parts.
ITEMS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Items:
    """N items, each of which is P rows of one of a store's arrays, and some labels."""

    store: Store
    array: str
    members: np.ndarray
    """(N, P): each item's rows of the array."""
    labels: dict[str, np.ndarray]
    """N rows each."""

    def __len__(self) -> int:
        return len(self.members)

    def select(self, numbers: np.ndarray) -> "Items":
        labels = {name: values[numbers] for name, values in self.labels.items()}
        return Items(self.store, self.array, self.members[numbers], labels)


def puzzle_items(store: Store, split: str, array: str = "panels") -> Items:
    """A split's puzzles: the context, then the choices. Their labels include `answer`.

    At ten million puzzles the indices outweigh the pictures, so they are read shard by shard into one narrow table.
    """
    shape = (store.count(split), CONTEXT_PANELS + store.choice_count(split))
    members = np.empty(shape, _index_type(store.record(array).shape[0]))
    prefix = f"splits/{split}/"
    _read_into(members[:, :CONTEXT_PANELS], store, prefix + "context")
    _read_into(members[:, CONTEXT_PANELS:], store, prefix + "choices")
    names = [name.removeprefix(prefix) for name in store.manifest.checksums if name.startswith(prefix)]
    labels = {name: store.read(prefix + name) for name in names if name not in ("context", "choices")}
    return Items(store, array, members, labels)


def grid_items(store: Store) -> Items:
    """The grid's pictures that training may see, one to an item."""
    require_grid(store, "Training on the grid")
    if "grid/trainable" in store:
        rows = np.flatnonzero(store.read("grid/trainable"))
    else:
        rows = np.arange(store.record("grid/panels").shape[0])
    return Items(store, "grid/panels", rows[:, None].astype(np.int32), {})


def require_grid(store: Store, purpose: str) -> None:
    """Refuse a store that lacks the dataset's pictures. `purpose` starts the message."""
    if "grid/panels" in store:
        return
    if store.manifest.family == "grid":
        advice = "Build the store again without --no-grid."
    else:
        advice = (
            f"A {store.manifest.family} store has none; the recipes cnn-wren, vae-wren, scl and evidence do without."
        )
    raise UserError(f"{purpose} needs the dataset's full grid, which {store.path} lacks. {advice}")


def renumber_in_place(members: np.ndarray) -> np.ndarray:
    """Return the different rows, ascending, and replace each entry by its place among them. It needs no sort."""
    least = int(members.min())
    used = np.zeros(int(members.max()) - least + 1, bool)
    parts = [members[start : start + ITEMS_AT_ONCE] for start in range(0, len(members), ITEMS_AT_ONCE)]
    for part in parts:
        used[part - least] = True
    places = np.cumsum(used, dtype=np.int32) - 1
    for part in parts:
        part[...] = places[part - least]
    return np.flatnonzero(used) + least


def _index_type(row_count: int) -> type[np.signedinteger]:
    return np.int16 if row_count <= np.iinfo(np.int16).max else np.int32


def _read_into(table: np.ndarray, store: Store, array: str) -> None:
    start = 0
    for shard in store.shards(array):
        table[start : start + len(shard)] = shard
        start += len(shard)
