"""Relevance vectors: the model, and what its fit gives."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError
from modelcomp.core.evidence import Evidence, Method
from modelcomp.core.spectrum import triangle
from modelcomp.regression.basis import Basis, as_basis, with_constant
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
        return with_constant(self.kernel(self.centres - domain.low, x - domain.low).T)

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
        return self.whole.design(x, domain)[:, self.places]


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
        reducer, best, misses = Reducer(data), None, 0
        for basis in self._candidates(data):
            block = _block(basis, reducer)
            found = _select(block, basis.constant, data)
            # The maximum alone would choose bumps so narrow that each fits one point's noise.
            score = found.height - np.count_nonzero(found.ratios) * math.log(len(data)) / 2
            if best is None or score > best[0]:
                best, misses = (score, basis, block, found), 0
            elif (misses := misses + 1) >= 2 and score < best[0] - 30:
                break
        assert best is not None
        return self._finish(data, *best[1:])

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
            steps = np.arange(unknown.scan[-1] - 0.5, unknown.scan[0], -0.35)[:16]
            values = (unknown.value(np.full(unknown.size, z)) for z in steps)
            kernels = [self.basis.filled(iter([value])) for value in values]
        smooth = data.x.shape[1] == 1 and math.isfinite(kernels[0].detail(1.0))
        if not smooth and len(data) * len(centres) > MAX_KERNEL_VALUES:
            raise Inapplicable(f"This kernel takes {MAX_KERNEL_VALUES // len(centres):,} rows.")
        return [_Bumps(kernel, centres) for kernel in kernels]

    def _finish(
        self, data: Observations, basis: Basis, block: Array, found: Selection
    ) -> "RelevanceFit":
        relevant, flat = np.flatnonzero(found.ratios), int(basis.constant)
        places = np.concatenate([np.arange(flat), relevant + flat])
        chosen: Basis = _Chosen(basis, places, basis.constant)
        if isinstance(basis, _Bumps):
            chosen = replace(basis, centres=basis.centres[relevant])
        prior = _Relevances(found.ratios[relevant])
        (solution,) = solve([chosen], [triangle([block[:, [*places, -1]]])], prior, data)
        subject = data.subject(basis.constant)
        evidence = Evidence(solution.log_evidence, 0.0, "maximised", subject, found.converged)
        sparse = RegressionFit(Regression(chosen, prior), data, evidence, (solution,), np.zeros(1))
        return RelevanceFit(self, data, evidence, basis, found.ratios, sparse)


def _block(basis: Basis, reducer: Reducer) -> Array:
    """[design | y] over the error bars, or its triangle if that is far smaller."""
    data = reducer.data
    if len(data) > 4 * (size := basis.column_count(data.domain)) and len(data) * size > 10**6:
        block = reducer.triangles([basis])[0]
    else:
        block = np.concatenate([basis.columns(data.x, data.domain).T, data.y.T]).T
        if data.sigma is not None:
            block /= data.sigma
    if (mixing := basis.mixing(data.domain)) is not None:
        block[:, :-1] = block[:, :-1] @ mixing
    return block


def _select(block: Array, constant: bool, data: Observations) -> Selection:
    """Centre the block's columns, and select among them at unit length."""
    columns = block.T[constant:].copy()
    sizes = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    if constant:
        ones = block[:, 0] / np.linalg.norm(block[:, 0])
        columns -= np.outer(columns @ ones, ones)
    lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    lengths[:-1][lengths[:-1] <= 1e-12 * sizes[:-1]] = np.inf
    columns[:-1] /= lengths[:-1, None]
    found = select(columns[:-1], columns[-1], len(data) - constant if data.sigma is None else None)
    return found._replace(ratios=found.ratios / lengths[:-1] ** 2)


@dataclass(frozen=True, eq=False, repr=False)
class RelevanceFit(CurveFit):
    """`ratios` has each candidate's prior variance over the noise variance, the constant left out.

    `sparse` is the regression on the relevant columns alone.
    """

    candidates: Basis
    ratios: Array
    sparse: RegressionFit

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
