"""Regrouping rows into shards."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rpmgen.store.writer import in_shards


@given(st.lists(st.integers(0, 9), min_size=1, max_size=8), st.integers(1, 7))
def test_shards_are_full_and_hold_every_row_in_order(lengths, shard_rows):
    rows = np.arange(2 * sum(lengths)).reshape(-1, 2)
    shards = list(in_shards(np.split(rows, np.cumsum(lengths)[:-1]), shard_rows))
    expected = [rows[start : start + shard_rows] for start in range(0, len(rows), shard_rows)]
    assert [shard.tolist() for shard in shards] == [shard.tolist() for shard in expected]
