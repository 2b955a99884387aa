import numpy as np
import pytest

from bnlearn_map.jit.compiler import kernel
from bnlearn_map.jit.functions import (
    compute_exp,
    compute_exp32,
    compute_log,
    evaluate_polynomial,
    fit_polynomial,
)


@kernel
def evaluate_functions(x, coefficients, results):
    for index in range(len(x)):
        results[0, index] = compute_exp(-700 * x[index])
        results[1, index] = compute_exp32(np.float32(-4 * x[index]))
        results[2, index] = compute_log(1e-9 + x[index] / 2)
        results[3, index] = evaluate_polynomial(coefficients, x[index])


def test_the_elementary_functions_agree_with_numpy():
    x, results = np.linspace(0, 1, 2001), np.empty((4, 2001))
    evaluate_functions(x, fit_polynomial(np.cos, 10), results)
    assert results[0] == pytest.approx(np.exp(-700 * x), rel=3e-13, abs=0)
    assert results[1] == pytest.approx(np.exp(-4 * x), rel=1e-6)
    assert results[2] == pytest.approx(np.log(1e-9 + x / 2), rel=1e-14)
    assert results[3] == pytest.approx(np.cos(x), rel=1e-10)
