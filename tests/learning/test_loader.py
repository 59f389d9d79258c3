import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from daren.data.dataset import PuzzleDataset
from daren.data.loader import GridLoader, PuzzleLoader
from daren.data.order import Order, Window
from daren.hardware import choose_device
from rpmgen.errors import UserError
from rpmgen.store.pack import pack_store
from rpmgen.store.reader import Store
from tests.learning.helpers import DEVICES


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
    options = {"batch_size": 3, "device": choose_device(device), "memory_gb": memory_gb}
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
