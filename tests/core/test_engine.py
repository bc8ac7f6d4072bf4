import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from modelcomp.core.arrays import fingerprint, generator
from modelcomp.core.fourier import FourierSums
from modelcomp.core.quadrature import integrate, integrate_panels, maximise
from modelcomp.core.spectrum import KnownNoise, decompose, triangle


@given(st.floats(0.5, 1e6), st.floats(-20, 20))
def test_integrals_of_any_sharpness(shape, place):
    found = integrate(lambda u: shape * (u - place - np.exp(u - place)), -100.0, 30.0)
    assert found.log_value + shape * np.log(shape) == pytest.approx(
        special.gammaln(shape), rel=1e-12, abs=1e-7
    )


@given(st.floats(-8, 8), st.floats(0.03, 1))
def test_the_higher_of_two_peaks_is_found_and_both_are_integrated(place, width):
    def peaks(u):
        return np.logaddexp(-((u - 25) ** 2) / 2, 0.01 - ((u - place) / width) ** 2 / 2)

    assert maximise(peaks, -40.0, 40.0)[0] == pytest.approx(place, abs=1e-5)
    area = np.log(np.sqrt(2 * np.pi) * (1 + np.exp(0.01) * width))
    assert integrate(peaks, -40.0, 40.0).log_value == pytest.approx(area, abs=1e-6)
    edges = np.linspace(-40, 40, 81)
    assert integrate_panels(peaks, edges[:-1], edges[1:]).log_value == pytest.approx(area, abs=3e-3)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 3), st.floats(-5, 5), st.booleans())
def test_the_spectrum_gives_the_dense_density(rows, columns, outputs, log_ratio, is_complex):
    rng = np.random.default_rng(rows * columns)
    design, y = (
        rng.standard_normal((rows, count, 2)) @ ([1, 1j] if is_complex else [1, 0])
        for count in (columns, outputs)
    )
    spectrum = decompose(design, y).pooled(rows)
    found = spectrum.log_likelihood(np.array([log_ratio]), KnownNoise(0.7))[0]
    if is_complex:
        design = np.block([[design.real, -design.imag], [design.imag, design.real]])
        y = np.vstack([y.real, y.imag])
    covariance = 0.7 * (np.eye(len(y)) + np.exp(log_ratio) * design @ design.T)
    assert found == pytest.approx(np.sum(stats.multivariate_normal(cov=covariance).logpdf(y.T)))


@given(st.integers(1, 200), st.integers(1, 9), st.integers(1, 40))
def test_a_chunked_triangle_keeps_the_inner_products(rows, columns, step):
    matrix = np.random.default_rng(rows).standard_normal((rows, columns))
    factor = triangle(matrix[start : start + step].copy() for start in range(0, rows, step))
    assert factor.T @ factor == pytest.approx(matrix.T @ matrix)


@given(st.floats(0.5, 300))
def test_fourier_sums_match_the_direct_ones(highest):
    rng = np.random.default_rng(0)
    t, values = np.append(rng.uniform(-0.5, 0.5, 98), [-0.5, 0.5]), rng.standard_normal((100, 2))
    sums = FourierSums.of([(t[:30], values[:30]), (t[30:], values[30:])], highest)
    frequencies = np.linspace(0, highest, 37)
    direct = np.exp(2j * np.pi * np.outer(frequencies, t)) @ values
    assert sums(frequencies) == pytest.approx(direct, abs=2e-8)


def test_seeds_come_from_names_and_fingerprints_from_values():
    assert generator(1, "a").random() == generator(1, "a").random() != generator(1, "b").random()
    values = np.arange(6.0).reshape(2, 3)
    assert fingerprint(values) == fingerprint(np.asfortranarray(values)) != fingerprint(values.T)
