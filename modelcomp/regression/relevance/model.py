"""Relevance vectors: the model, and what its fit gives."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError
from modelcomp.core.evidence import Evidence, Method
from modelcomp.regression.bases import Linear
from modelcomp.regression.basis import Basis, as_basis
from modelcomp.regression.fit import CurveFit, CurveModel, Draws, HeldOut
from modelcomp.regression.linear import Regression
from modelcomp.regression.linear_fit import RegressionFit
from modelcomp.regression.observations import Domain, Observations, require_variation
from modelcomp.regression.predictive import Predictive
from modelcomp.regression.priors import Prior
from modelcomp.regression.process.hyperpriors import Inputs
from modelcomp.regression.process.kernel import Kernel
from modelcomp.regression.process.kernels import SquaredExponential
from modelcomp.regression.reduction import Reducer
from modelcomp.regression.relevance.selection import Selection, select
from modelcomp.regression.solution import solve

MAX_CENTRES = 1000
MAX_KERNEL_VALUES = 2 * 10**7  # rows times centres, unless one smooth input lets rows be condensed


@dataclass(frozen=True, eq=False)
class _Bumps(Basis):
    """A constant, then the kernel about each centre."""

    kernel: Kernel
    centres: Array

    def size(self, inputs: int) -> int:
        return 1 + len(self.centres)

    def columns(self, x: Array, domain: Domain) -> Array:
        rows, step = np.ones((1 + len(self.centres), len(x))), max(30_000 // (len(x) + 1), 1)
        for start in range(0, len(self.centres), step):  # in pieces that stay in the cache
            centres = self.centres[start : start + step]
            rows[1 + start : 1 + start + step] = self.kernel(centres - domain.low, x - domain.low)
        return rows.T

    def detail(self, domain: Domain) -> float:
        return self.kernel.detail(domain.span[0])


@dataclass(frozen=True, eq=False)
class _Chosen(Basis):
    """Some columns of another basis's design."""

    whole: Basis
    places: Array
    constant: bool = True

    def size(self, inputs: int) -> int:
        return len(self.places)

    def columns(self, x: Array, domain: Domain) -> Array:
        columns, mixing = self.whole.columns(x, domain), self.whole.mixing(domain)
        return columns[:, self.places] if mixing is None else columns @ mixing[:, self.places]


@dataclass(frozen=True, eq=False)
class _Relevances(Prior):
    """A flat constant, p(σ²) = 1/σ², and weights of variance `ratios`·σ²."""

    ratios: Array
    method: ClassVar[Method] = "maximised"
    invariant: ClassVar[bool] = True

    def root(self, design: Array, groups: list[int], rows: int) -> Array:
        return np.sqrt(self.ratios)


@dataclass(frozen=True)
class RelevanceVectors(CurveModel):
    """Each weight has its own prior variance, set to maximise the evidence; most become zero.

    The candidates are the columns of a `basis`, or a kernel centred on each distinct point.
    The evidence is labelled as maximised, and takes no share beside integrated ones.
    """

    basis: Any = field(default_factory=SquaredExponential)
    family: ClassVar[str] = "relevance"
    complexity: ClassVar[float] = math.nan  # the data set it; see `relevant`

    def __post_init__(self) -> None:
        if not isinstance(self.basis, Kernel):
            object.__setattr__(self, "basis", as_basis(self.basis))

    @property
    def name(self) -> str:
        return f"relevance({self.basis.name})"

    def fit_one(self, data: Observations) -> "RelevanceFit":
        if len(data) < 3:
            raise Inapplicable("Relevance vectors need at least 3 rows.")
        reducer, tried = Reducer(data), []
        for basis in self._candidates(data):
            found, value = _select(basis, reducer)
            evidence = Evidence(
                value, 0.0, "maximised", data.subject(basis.constant), found.converged
            )
            # The maximum alone would choose bumps so narrow that each fits one point's noise.
            score = value - np.count_nonzero(found.ratios) * math.log(len(data)) / 2
            tried.append(
                (score, RelevanceFit(self, data, evidence, basis, found.ratios, found.toll))
            )
            if max(s for s, _ in tried[-2:]) < max(s for s, _ in tried) - 30:
                break
        return max(tried, key=lambda one: one[0])[1]

    def _candidates(self, data: Observations) -> list[Basis]:
        """The basis, or the kernel at each length from long to short."""
        if isinstance(self.basis, Basis):
            self.basis.require_size(data.domain)
            return [self.basis]
        require_variation(data.domain.constant)
        unknowns = self.basis.unknowns(Inputs(data.x, data.y[:, 0]))
        if len(unknowns) > 1 or any(unknown.isolated for unknown in unknowns):
            raise InputError("Relevance vectors search for one length. Give the kernel's others.")
        points = np.unique(data.x, axis=0) if data.x.shape[1] > 1 else np.unique(data.x)[:, None]
        centres = points[
            np.unique(np.linspace(0, len(points) - 1, MAX_CENTRES).round().astype(int))
        ]
        kernels = [self.basis]
        for unknown in unknowns:
            steps = np.arange(unknown.scan.max() - 0.5, unknown.scan.min(), -0.35)[:16]
            values = (unknown.value(np.full(unknown.size, z)) for z in steps)
            kernels = [self.basis.filled(iter([value])) for value in values]
        smooth = data.x.shape[1] == 1 and math.isfinite(kernels[0].detail(1.0))
        if not smooth and len(data) * len(centres) > MAX_KERNEL_VALUES:
            raise Inapplicable(f"This kernel takes {MAX_KERNEL_VALUES // len(centres):,} rows.")
        return [_Bumps(kernel, centres) for kernel in kernels]


def _columns(basis: Basis, reducer: Reducer) -> tuple[Array, Array, Array | None]:
    """Rows that stand for the design's columns but the constant, y, and the constant if it is not
    all ones. Each is divided by the error bars."""
    data, flat = reducer.data, int(basis.constant)
    size = basis.column_count(data.domain)
    condensed = data.x.shape[1] == 1 and 64 * basis.detail(data.domain) <= len(data)
    if len(data) > 2 * size and (condensed or len(data) * size > MAX_KERNEL_VALUES):
        factor, mixing = reducer.triangles([basis])[0], basis.mixing(data.domain)
        design = factor[:, :-1] if mixing is None else factor[:, :-1] @ mixing
        return design.T[flat:], factor[:, -1], factor[:, 0]
    # A linear design is x itself, and building it would take as long as the whole search.
    columns = data.x.T if type(basis) is Linear else basis.design(data.x, data.domain).T[flat:]
    if data.sigma is None:
        return columns, data.y[:, 0], None
    ones = 1 / data.sigma[:, 0]
    return columns * ones, data.y[:, 0] * ones, ones


def _select(basis: Basis, reducer: Reducer) -> tuple[Selection, float]:
    """The best prior variances of the weights on the design, and the log evidence there."""
    data, flat = reducer.data, int(basis.constant)
    columns, target, ones = _columns(basis, reducer)
    means, log_constant = np.zeros(len(columns)), 0.0
    if flat:
        first = np.ones(len(target)) if ones is None else ones
        means, log_constant = columns @ first / (first @ first), math.log(first @ first)
        columns = columns - (means[:, None] if ones is None else np.outer(means, ones))
        target = target - first * (first @ target / (first @ first))
    lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    varies = lengths > 1e-12 * np.abs(means) * math.exp(log_constant / 2)
    count, known = len(data) - flat, data.sigma is not None
    found = select(columns, varies / (lengths + ~varies), target, None if known else count)
    value = Prior().noise_model(known).log_marginal(np.asarray(found.misfit), count)
    value -= (found.log_determinant + log_constant) / 2
    value -= 0 if data.sigma is None else np.log(data.sigma).sum()
    return found, float(value)


@dataclass(frozen=True, eq=False, repr=False)
class RelevanceFit(CurveFit):
    """`ratios` has each candidate's prior variance over the noise variance, the constant left out.

    `toll` is the log evidence that a candidate had to add to be kept; it is usually zero.
    """

    candidates: Basis
    ratios: Array
    toll: float

    @cached_property
    def sparse(self) -> RegressionFit:
        """The regression on the relevant columns alone."""
        basis, relevant, flat = self.candidates, self.relevant, int(self.candidates.constant)
        chosen: Basis = _Chosen(basis, np.append(np.arange(flat), relevant + flat), basis.constant)
        if isinstance(basis, _Bumps):
            chosen = replace(basis, centres=self.vectors)
        model = Regression(chosen, _Relevances(self.ratios[relevant]))
        (solution,) = solve(
            [chosen], Reducer(self.data).triangles([chosen]), model.prior, self.data
        )
        return RegressionFit(model, self.data, self.evidence, (solution,), np.zeros(1))

    @property
    def relevant(self) -> Array:
        """The positions, in `ratios`, of the candidates that are kept."""
        return np.flatnonzero(self.ratios)

    @property
    def weights(self) -> Array:
        """The posterior mean for the constant and every candidate; exactly zero if left out."""
        flat = [True] * self.candidates.constant
        weights = np.zeros(len(flat) + len(self.ratios))
        weights[[*flat, *(self.ratios > 0)]] = self.sparse.weights
        return weights

    @property
    def kernel(self) -> Kernel:
        """The kernel with its chosen length."""
        return self._bumps.kernel

    @property
    def vectors(self) -> Array:
        """The points on which the kept kernels are centred, (kept, inputs)."""
        return self._bumps.centres[self.relevant]

    @property
    def _bumps(self) -> _Bumps:
        if not isinstance(self.candidates, _Bumps):
            raise AttributeError("A fit on a basis has no kernel or vectors; see `relevant`.")
        return self.candidates

    @property
    def noise_std(self) -> float:
        return self.sparse.noise_std

    def summary(self) -> dict[str, float]:
        values = {key: value for key, value in self.sparse.summary().items() if key != "bic"}
        return values | {"relevance_vectors": len(self.relevant)}

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        return self.sparse.predict(x, sigma, noise)

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        return self.sparse.draw(count, rng)

    def equivalent_kernel(self, x: Any, others: Any = None) -> Array:
        return self.sparse.equivalent_kernel(x, others)

    @cached_property
    def _held_out(self) -> HeldOut:
        basis = self.kernel if isinstance(self.candidates, _Bumps) else self.candidates
        return replace(self, model=RelevanceVectors(basis)).k_fold(min(len(self.data), 10))

    def loo(self, rows: Array | None = None) -> HeldOut:
        """Estimated by 10-fold refits. The closed form would keep the vectors that each point
        helped to choose, and so flatter the model."""
        held, index = self._held_out, slice(None) if rows is None else rows
        return HeldOut(held.log_density[index], held.residual[index])
