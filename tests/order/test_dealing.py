"""The arithmetic of partitions, against plain counting."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from feedline.order import randomness
from feedline.order.partitions import Partitions, deal, deal_to_fit

small = st.integers(1, 6)


def key(seed):
    return randomness.key(seed, randomness.Purpose.SHUFFLE)


@given(small, small, st.integers(1, 40))
def test_each_partition_reads_one_stretch_of_each_repetition(count, run, period):
    partitions, positions = Partitions(count, run), np.arange(3 * period)
    owners = np.resize(np.arange(count).repeat(run), 3 * period)
    assert partitions.at(positions).tolist() == owners.tolist()
    filled = np.bincount(owners, minlength=count)
    assert partitions.filled(np.arange(count), 3 * period).tolist() == filled.tolist()
    by_repetition_and_owner = np.lexsort((positions, owners, positions // period))
    assert (
        partitions.in_stretches(positions, period)[by_repetition_and_owner].tolist()
        == positions.tolist()
    )


def test_no_partition_is_always_dealt_more_files():
    deals = [deal(key(seed), 6, 4) for seed in range(400)]
    assert all(sorted(s.file for own in dealt for s in own) == [*range(6)] for dealt in deals)
    means = np.mean([[len(own) for own in dealt] for dealt in deals], axis=0)
    np.testing.assert_allclose(means, 1.5, atol=0.1)


@given(st.lists(st.integers(0, 60), min_size=1, max_size=20), small, st.integers(0, 9), st.data())
def test_a_deal_meets_every_need_and_opens_few_files_again(counts, count, spare, data):
    total = max(0, sum(counts) - spare)
    cuts = data.draw(st.lists(st.integers(0, total), min_size=count - 1, max_size=count - 1))
    needs = np.diff([0, *sorted(cuts), total]).tolist()
    dealt = deal_to_fit(key(spare), counts, needs)
    for own, need in zip(dealt, needs, strict=True):
        assert sum(share.stop - share.start for share in own) >= need
    shares = [share for own in dealt for share in own]
    dealt = Counter((file, n) for file, start, stop in shares for n in range(start, stop))
    assert dealt == Counter((file, n) for file, size in enumerate(counts) for n in range(size))
    assert len(counts) <= len(shares) < len(counts) + count
