import numpy as np
from numpy.testing import assert_allclose
from shape_oracles import normal

from modelcomp.core.gaussian import condition


def test_conditioning_is_the_dense_formula_for_a_batch_of_hidden_sets():
    root = normal(np.random.default_rng(0), 7, 9)
    covariance = root @ root.conj().T
    sets = np.array([[0, 1], [6, 2]])
    for hidden, gain, spread in zip(sets, *condition(np.linalg.inv(covariance), sets), strict=True):
        seen = np.setdiff1d(np.arange(7), hidden)
        across = covariance[hidden][:, seen]
        expected = across @ np.linalg.inv(covariance[seen][:, seen])
        assert_allclose(gain[:, seen], expected)
        assert not gain[:, hidden].any()
        assert_allclose(spread, covariance[hidden][:, hidden] - expected @ across.conj().T)
