"""The next round: excluded rows, and an order whose every prefix is good."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mossart_opt import InputError, MoSSaRT

RNG = np.random.default_rng(0)
BLOB = np.repeat(np.arange(4), [120, 60, 30, 10])
X = RNG.normal(size=(220, 3)) + 15 * np.eye(4, 3)[BLOB]


@pytest.mark.parametrize("recipe", ["coverage", "paper"])
def test_excluded_rows_are_never_picked_but_are_still_covered(recipe):
    first = MoSSaRT(10, recipe=recipe).fit(X).indices_
    model = MoSSaRT(10, recipe=recipe).fit(X, keep=first[:2], exclude=first[2:])
    assert set(model.indices_) & set(first) == set(first[:2])
    assert model.weights_.sum() == 220


def test_the_copy_of_an_excluded_row_may_be_picked():
    assert sorted(MoSSaRT(2).fit([[0], [0], [5], [5]], exclude=[0, 3]).indices_) == [1, 2]
    with pytest.raises(InputError, match="only 1 distinct"):
        MoSSaRT(2).fit([[0], [0], [5], [5]], exclude=[0, 1])
    with pytest.raises(InputError, match="Row 3 is both kept and excluded"):
        MoSSaRT(2).fit(X, keep=[3], exclude=[3])


def test_a_class_that_is_excluded_whole_gets_no_pick():
    model = MoSSaRT(6, stratify=True).fit(X, BLOB, exclude=BLOB == 1)
    assert set(BLOB[model.indices_]) == {0, 2, 3}


def test_every_prefix_is_about_as_good_as_greedy_picks_from_all_rows():
    def excess(picks):
        return np.max(np.minimum.accumulate(table[picks]).mean(axis=1) / greedy)

    table, nearest, greedy = cdist(X, X), np.inf, []
    for _ in range(20):
        nearest = min(np.minimum(table, nearest), key=np.sum)
        greedy.append(nearest.mean())
    ordered, plain = (MoSSaRT(20, scale="none", order=x).fit(X) for x in ("coverage", "weight"))
    assert set(ordered.indices_) == set(plain.indices_)
    assert excess(ordered.indices_) < 1.1 < 1.5 < excess(plain.indices_)
    np.testing.assert_array_equal(ordered.predict(X), ordered.labels_)


def test_in_a_prefix_the_classes_take_turns_after_the_kept_rows():
    model = MoSSaRT(12, stratify=True, quotas="equal", order="coverage").fit(X, BLOB, keep=[5])
    assert BLOB[model.indices_].tolist() == [0, 1, 2, 3] * 3
    assert model.indices_[0] == 5


def test_classes_within_classes():
    y = np.c_[BLOB, np.arange(220) % 2]
    assert len(np.unique(y[MoSSaRT(8, stratify=True).fit(X, y).indices_], axis=0)) == 8
