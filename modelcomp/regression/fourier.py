"""The Fourier basis."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError, require_count, require_positive
from modelcomp.regression.bases import products
from modelcomp.regression.basis import MAX_COLUMNS, Basis, with_constant
from modelcomp.regression.observations import YEAR, Domain, Observations


@dataclass(frozen=True)
class FourierBasis(Basis):
    """A constant, then the cosine and sine of 2πk(x − origin)/period for k = 1 ... `harmonics`.

    `period` is in the units of x; for dates, in years or as a duration such as "24h" or "7D". A
    pair (shortest, longest) integrates it over that range, log-uniformly; None does so from twice
    the range of x down to the sampling limit. With D inputs the period must be given, and there
    are (2·harmonics + 1)^D columns.
    """

    harmonics: int
    period: float | str | tuple[float, float] | None = None
    origin: float = field(default=0.0, repr=False)
    family: ClassVar[str] = "fourier"

    def __post_init__(self) -> None:
        require_count("harmonics", self.harmonics, 1, MAX_COLUMNS // 2)
        if isinstance(self.period, list | tuple) and len(self.period) == 2:
            object.__setattr__(self, "period", tuple(self.period))
            require_positive("The shortest period", self.period[0])
            require_positive(
                "The longest period less the shortest", self.period[1] - self.period[0]
            )
        elif self.period is not None:
            require_positive("period", _number(self.period))

    @property
    def searched(self) -> bool:
        return self.period is None or isinstance(self.period, tuple)

    @property
    def name(self) -> str:
        if self.searched:
            return f"fourier({self.harmonics})"
        shown = self.period if isinstance(self.period, str) else f"{self.period:g}"
        return f"fourier({self.harmonics}, period={shown})"

    @property
    def _frequency(self) -> float:
        if self.period is None or isinstance(self.period, tuple):
            raise InputError("A Fourier basis has no single design until its period is given.")
        return 2 * math.pi / _number(self.period)

    def size(self, inputs: int) -> int:
        return (1 + 2 * int(self.harmonics)) ** inputs

    def columns(self, x: Array, domain: Domain) -> Array:
        factors = []
        for turn in np.exp(1j * self._frequency * (x - self.origin).T):
            waves = np.cumprod(np.broadcast_to(turn[:, None], (len(x), self.harmonics)), axis=1)
            block = np.ascontiguousarray(waves).view(float)
            # A sine that is sampled at its zeros would otherwise be a column of rounding errors.
            factors.append(with_constant(np.where(np.abs(block) < 1e-10, 0, block)))
        return products(factors)

    def labels(self, domain: Domain) -> list[str]:
        if len(domain.names) > 1:
            return super().labels(domain)
        x = f"({domain.names[0]} {-self.origin:+.10g})" if self.origin else domain.names[0]
        period = 2 * math.pi / self._frequency
        harmonics = range(1, self.harmonics + 1)
        return [f"{f}({2 * k}π·{x}/{period:.10g})" for k in harmonics for f in ("cos", "sin")]

    def require_suited(self, data: Observations) -> None:
        if isinstance(self.period, str) and not all(data.domain.dates):
            raise InputError(f"period={self.period} is a duration, but x does not hold dates.")
        if self.searched or len(data.x) < 3 or self._frequency * data.domain.span[0] < math.pi:
            return
        blocks = (data.x[k : k + 1000] - data.x[0] for k in range(0, len(data.x), 1000))
        if all(np.abs(np.sin(self._frequency * steps / 2)).max() < 0.025 for steps in blocks):
            raise Inapplicable("Every x falls at one phase of the period, so no cycle can be seen.")

    def detail(self, domain: Domain) -> float:
        return self._frequency * self.harmonics * domain.span[0] / 1.5


def _number(period: float | str) -> float:
    """A duration in years, or a number as it is."""
    if not isinstance(period, str):
        return period
    import pandas as pd

    try:
        return float(pd.Timedelta(period) / YEAR)
    except ValueError as error:
        raise InputError(
            f"period is a number, or a duration like 24h or 7D, not '{period}'."
        ) from error
