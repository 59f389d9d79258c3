"""Whether a store's test puzzles are new to a run: in their kind, and one by one."""

import logging

import numpy as np

from daren.data.bank import reader_threads
from daren.run import Run
from daren.run_config import TrainingData
from rpmgen.audit.overlap import TOP_ROW_PANELS, fingerprint
from rpmgen.errors import UserError
from rpmgen.files import as_saved
from rpmgen.grading.results import NEUTRAL, regime_of
from rpmgen.progress import tracked
from rpmgen.puzzles import Puzzles
from rpmgen.store.hashes import panel_digests
from rpmgen.store.reader import Store
from rpmgen.workers import threaded

log = logging.getLogger(__name__)

# Entries of `held_out` that list kinds of rule. Training may have held out more of them than a test does.
RULE_LISTS = ("factor_sets", "relations")
# Comparing pixels takes about two seconds for each gigabyte of panels.
MAX_COMPARED_BYTES = 2**33


def held_out_in_training(run: Run, store: Store) -> bool | None:
    """Whether all that the run learned from, its `init`'s data included, held out what `store` does. None: unknown."""
    learned_from = run.training_data()
    if learned_from is None:
        return True if run.config.store_hash == store.manifest.content_hash and not run.config.init else None
    return all(_holds_out_as(data, store) for data in learned_from)


def _holds_out_as(trained_on: TrainingData, store: Store) -> bool:
    manifest = store.manifest
    if trained_on.store_hash == manifest.content_hash:
        return True
    if (trained_on.family, trained_on.source.name) != (manifest.family, manifest.source.name):
        return False
    if trained_on.spec.get("regime", NEUTRAL) != regime_of(store):
        return False
    trained = as_saved(trained_on.held_out)
    tested = as_saved(manifest.held_out)
    # Panels and values are held out by their numbers, which only the same catalog gives the same meaning.
    by_number = tested.get("panels") or tested.get("test_values")
    if by_number and trained_on.factors != manifest.factors:
        return False
    for key in trained.keys() | tested.keys():
        if key in RULE_LISTS:
            agrees = all(entry in trained.get(key, ()) for entry in tested.get(key, ()))
        else:
            agrees = trained.get(key) == tested.get(key)
        if not agrees:
            return False
    return True


def training_overlap(run: Run, store: Store, splits: dict[str, Puzzles]) -> dict[str, float] | None:
    """For each split, the share of its puzzles whose top two rows, pixel for pixel, are a training puzzle's.

    None where it is not measured: the stores share a generator and a catalog, which keeps their splits apart, or the
    training store is gone or too large.
    """
    if store.manifest.content_hash == run.config.store_hash:
        return None
    try:
        trained_on = run.store()
    except UserError:
        log.info("The training store was not found, so its overlap with these puzzles is not measured.")
        return None
    if _recipe_for_splits(trained_on) == _recipe_for_splits(store) or "train" not in trained_on.manifest.splits:
        return None
    if max(trained_on.record("panels").nbytes, store.record("panels").nbytes) > MAX_COMPARED_BYTES:
        log.info("The stores are too large to compare, so their overlap is not measured.")
        return None
    digests = _digests(trained_on)
    contexts = trained_on.shards("splits/train/context")
    trained_rows = np.concatenate([_top_rows(context, digests) for context in contexts])
    digests = _digests(store)
    return {
        name: float(np.isin(_top_rows(puzzles.context, digests), trained_rows).mean())
        for name, puzzles in splits.items()
    }


def _recipe_for_splits(store: Store) -> tuple[object, ...]:
    """All that decides which split a puzzle is dealt to."""
    manifest = store.manifest
    return manifest.family, manifest.generator_revision, manifest.source, manifest.factors


def _digests(store: Store) -> np.ndarray:
    shards = store.shard_list(["panels"])
    with threaded(reader_threads()) as workers:
        digests = workers.map(lambda shard: panel_digests(store.shard(*shard)), shards)
        return np.concatenate(list(tracked(digests, "Comparing with training", len(shards), " shards")))


def _top_rows(context: np.ndarray, digests: np.ndarray) -> np.ndarray:
    return fingerprint(digests.take(context[:, :TOP_ROW_PANELS]))
