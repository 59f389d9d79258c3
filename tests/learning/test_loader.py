import zlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from daren.data import loader as loader_module
from daren.data.bank import renumbered
from daren.data.dataset import PuzzleDataset
from daren.data.loader import GridLoader, PuzzleLoader
from daren.data.order import Order, Window
from daren.data.placement import Placement, place
from rpmgen.errors import UserError
from rpmgen.store.pack import pack_store
from rpmgen.store.reader import Store
from tests.learning.helpers import DEVICES, needs_cuda


def rows_of(order, step):
    window, batch = order.place(step)
    return order.batches(window)[batch]


@given(
    count=st.integers(1, 90),
    size=st.integers(1, 12),
    window=st.none() | st.integers(1, 5),
    block=st.none() | st.integers(1, 9),
)
def test_an_epoch_uses_each_row_at_most_once_and_drops_less_than_a_batch(count, size, window, block):
    order = Order((1,), count, size, window, None if block is None else np.arange(count) // block)
    for epoch in (0, 1):
        rows = np.concatenate(
            [rows_of(order, epoch * order.epoch_batches + step) for step in range(order.epoch_batches)]
        )
        assert len(rows) == order.epoch_batches * size
        assert len(set(rows)) == min(count, len(rows)) > count - size


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("memory_gb", [None, 5e-5])
def test_batches_are_the_stores_puzzles_and_depend_only_on_seed_and_step(store, device, memory_gb):
    options = {"batch_size": 3, "device": device, "memory_gb": memory_gb}
    loader, fresh, reseeded = (PuzzleLoader(store, "val", seed=seed, **options) for seed in (0, 0, 1))
    assert loader.streams == bool(memory_gb)
    puzzles = store.puzzles("val")
    batches = {step: loader[step] for step in (0, 1, 2, 65, 66, 67)}
    for step, batch in batches.items():
        expected = puzzles[rows_of(loader.order, step)]
        assert (batch.panels.device.type, batch.panels.dtype) == (device, torch.uint8)
        np.testing.assert_array_equal(batch.panels.cpu(), store.take("panels", expected.panels))
        np.testing.assert_array_equal(batch.answer.cpu(), expected.answer)
        np.testing.assert_array_equal(batch.labels["rules"].cpu(), expected.labels["rules"])
    assert torch.equal(fresh[67].panels, batches[67].panels)
    assert not torch.equal(reseeded[0].panels, batches[0].panels)
    assert not torch.equal(batches[66].panels, batches[0].panels)


def test_streaming_reads_few_shards_for_a_window_yet_mixes_them(pgm_store):
    loader = PuzzleLoader(pgm_store, batch_size=32, memory_gb=0.055)
    puzzles, shard_rows = pgm_store.puzzles("train"), pgm_store.record("panels").shard_rows
    shards = puzzles.context[:, 0] // shard_rows
    windows = [set(shards[loader.order.batches(Window(epoch, 1)).ravel()]) for epoch in range(8)]
    assert loader.streams
    assert max(map(len, windows)) == 2 < len(set(shards))
    assert len(set(map(frozenset, windows))) > 1
    np.testing.assert_array_equal(loader[9].panels, pgm_store.take("panels", puzzles.panels[rows_of(loader.order, 9)]))


def test_a_streamed_grid_gives_uncorrelated_batches_of_trainable_cells(build_toy):
    store = build_toy(regime="extrapolation", hold_out=("x",))
    loader = GridLoader(store, batch_size=24, memory_gb=1.3e-5)
    assert loader.streams
    for step in range(6):
        values = loader[step][:, 0:10:2, ::4, 0].argmax(dim=2)
        assert set(values[:, 0].tolist()) == {0, 1, 2}
        assert set(values[:, 3].tolist()) == {0, 1}


def test_loading_refuses_a_damaged_store(store_copy):
    (store_copy / "panels/c/0/0/0/0").unlink()
    with pytest.raises(UserError, match="shard panels/c/0/0/0/0"):
        PuzzleLoader(Store(store_copy))[0]


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
@pytest.mark.parametrize("zipped", [False, True])
def test_the_dataset_works_in_workers(store, tmp_path, start_method, zipped):
    dataset = PuzzleDataset(pack_store(store, tmp_path / "a.zip").path if zipped else store.path, "val", tmp_path)
    batches = list(DataLoader(dataset, 50, num_workers=2, multiprocessing_context=start_method))
    puzzles = store.puzzles("val")
    choices = torch.cat([batch["choices"] for batch in batches]).permute(0, 1, 3, 4, 2)
    np.testing.assert_array_equal(choices, store.take("panels", puzzles.choices))
    assert torch.cat([batch["answer"] for batch in batches]).tolist() == puzzles.answer.tolist()
    del dataset
    assert not list(tmp_path.glob("*.panels"))


@pytest.mark.parametrize("memory_gb", [None, 5e-5])
def test_a_reshuffled_loader_is_a_new_one_and_names_its_panels(store, memory_gb):
    kept, new = (PuzzleLoader(store, batch_size=4, seed=seed, memory_gb=memory_gb) for seed in (0, (0, 1)))
    kept[0]
    kept.reshuffle((0, 1))
    for step in (0, 1, 40):
        assert torch.equal(kept[step].panels, new[step].panels)
        np.testing.assert_array_equal(store.take("panels", kept[step].rows.numpy()), new[step].panels)


@pytest.mark.parametrize(
    ("window_batches", "blocks", "checksum"),
    [(None, None, 2706132174), (3, None, 2706132174), (3, np.arange(100) // 9, 1580994059)],
)
def test_the_order_never_changes_so_that_old_runs_resume(window_batches, blocks, checksum):
    order = Order((5, 0), 100, 7, window_batches, blocks)
    assert zlib.crc32(np.stack([rows_of(order, step) for step in range(40)]).astype("<i8")) == checksum


@given(st.lists(st.integers(0, 10**5), min_size=1))
def test_renumbering_agrees_with_numpy(rows):
    rows = np.array(rows, np.uint32)
    for ours, theirs in zip(renumbered(rows), np.unique(rows, return_inverse=True), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("memory_gb", [None, 5e-5])
def test_each_loop_over_a_loader_is_the_next_epoch(store, memory_gb):
    loader = PuzzleLoader(store.path, "val", batch_size=64, device="cpu", memory_gb=memory_gb)
    batches = [*loader, *loader]
    assert len(batches) == 2 * len(loader) == 6
    for step, batch in enumerate(batches):
        assert torch.equal(batch.panels, loader[step].panels)
    assert repr(loader).startswith("<PuzzleLoader of 'val' in toy.zarr: 3 batches of 64 for cpu")


@pytest.mark.parametrize("options", [{"batch_size": 0}, {"memory_gb": -1}, {"device": "gpu"}])
def test_a_bad_argument_is_named(store, options):
    with pytest.raises(UserError, match=next(iter(options))):
        GridLoader(store, **options)


def test_the_datasets_transform_sees_a_whole_puzzle(store):
    plain = PuzzleDataset(store, "val")[3]
    shifted = PuzzleDataset(store, "val", transform=lambda panels: panels + torch.rand(()))[3]
    shifts = torch.cat([shifted[part] - plain[part] for part in ("context", "choices")])
    assert shifts.min() > 0
    assert shifts.max() - shifts.min() < 1e-4


@pytest.mark.parametrize(
    ("picture_gb", "free_card_gb", "budget_binds_card", "expected"),
    [
        (1, 0, False, Placement.HOST),
        (13, 0, False, Placement.DISK),
        (13, 80, False, Placement.CARD),
        (13, 80, True, Placement.DISK),
        (7, 16, False, Placement.HOST),
        (6, 16, True, Placement.CARD),
    ],
)
def test_pictures_go_to_the_fastest_place_with_room(picture_gb, free_card_gb, budget_binds_card, expected):
    room = {"budget_bytes": 8e9, "budget_binds_card": budget_binds_card, "free_card_bytes": free_card_gb * 10**9}
    assert place(picture_gb * 10**9, 0, **room) is expected


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize("device", ["cuda", "cuda:0", torch.device("cuda"), torch.device("cuda", 0)])
def test_every_way_to_name_the_card_works(store, device):
    loader = PuzzleLoader(store, "val", device=device, host_gb=1e-9)
    assert loader.placement is Placement.CARD
    assert torch.equal(loader[0].panels.cpu(), PuzzleLoader(store, "val")[0].panels)


@pytest.mark.cuda
@needs_cuda
def test_a_full_card_is_fed_from_the_host(store, monkeypatch):
    monkeypatch.setattr(loader_module, "free_bytes", lambda device: 1000)
    loader = GridLoader(store, device="cuda")
    assert loader.placement is Placement.HOST
    assert loader[0].is_cuda
    assert torch.equal(loader[0].cpu(), GridLoader(store)[0])
