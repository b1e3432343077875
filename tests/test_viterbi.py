import itertools

import numpy as np
import pytest

from tfspatial.core.viterbi import best_path


@pytest.mark.parametrize("slips", [None, np.array([0.1, np.inf, 0.3])])
@pytest.mark.parametrize("steps", [1, 5])
def test_the_path_is_the_best_of_all(rng, slips, steps):
    paths = np.array(list(itertools.product(range(4), repeat=steps)))
    for _ in range(20):
        scores, costs = rng.standard_normal((steps, 4)), rng.random((steps - 1, 4))
        changes = (costs[:, None] + costs[..., None]) * (1 - np.eye(4))
        for k, slip in enumerate([] if slips is None else slips):
            changes[:, k, k + 1] = changes[:, k + 1, k] = np.minimum(changes[:, k, k + 1], slip)
        totals = scores[np.arange(steps), paths].sum(1)
        totals -= changes[np.arange(steps - 1), paths[:, :-1], paths[:, 1:]].sum(1)
        np.testing.assert_array_equal(best_path(scores, costs, slips), paths[totals.argmax()])
