"""The distribution of a walker's next move: a mixture of pairs of logistic variables."""

from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.mixture import memberships

COMPONENTS = 8
OUTPUTS = 5 * COMPONENTS
# The scales of an untrained network, of the stretch and of the turn: (2, COMPONENTS, 1).
_SCALES = np.geomspace([1e-3, 5e-3], [0.2, 0.3], COMPONENTS, axis=1, dtype="f4")[..., None]
_UNITS = np.sqrt(_SCALES * np.array([0.05, 0.3], "f4")[:, None, None])  # of the centres
_REACH = 3  # how far a log scale can move from its start


@dataclass(frozen=True, eq=False)
class Moves:
    """log_weights: (COMPONENTS, n). centres, scales: (2, COMPONENTS, n)."""

    log_weights: Array
    centres: Array
    scales: Array

    @classmethod
    def of(cls, outputs: Array) -> "Moves":
        """From a network's outputs, (n, OUTPUTS)."""
        parts = outputs.T.copy().reshape(5, COMPONENTS, -1)
        log_weights = parts[0] - memberships(parts[0].copy())[0]
        scales = _SCALES * np.exp(_REACH * np.tanh(parts[3:] / _REACH))
        return cls(log_weights, _UNITS * parts[1:3], scales)

    def _joint(self, moves: Array) -> tuple[Array, Array]:
        standard = (moves.T[:, None] - self.centres) / self.scales
        size = np.abs(standard)
        cost = size + np.log(self.scales * (1 + np.exp(-np.minimum(size, 40))) ** 2)
        return self.log_weights - cost.sum(axis=0), standard

    def log_density(self, moves: Array) -> Array:
        """Of one move for each walker, (n, 2)."""
        return memberships(self._joint(moves)[0])[0]

    def gradient(self, moves: Array) -> Array:
        """Of −`log_density` in the network's outputs, with the pull of wild moves limited."""
        joint, standard = self._joint(moves)
        # The offset keeps the shares out of the subnormal range, which is far slower.
        shares = memberships(np.maximum(joint - joint.max(axis=0), -30))[1]
        pull = np.tanh(standard / 2)
        by_weight = np.exp(np.maximum(self.log_weights, -30)) - shares
        by_centre = -shares * pull * np.minimum(_UNITS / self.scales, 10)
        by_scale = np.maximum(shares * (1 - pull * standard), -20)
        by_scale *= 1 - (np.log(self.scales / _SCALES) / _REACH) ** 2
        return np.concatenate([by_weight[None], by_centre, by_scale]).reshape(OUTPUTS, -1).T

    def draw(self, rng: np.random.Generator) -> Array:
        """One move for each walker, (n, 2)."""
        chosen = (self.log_weights + rng.gumbel(size=self.log_weights.shape)).argmax(axis=0)
        walkers = np.arange(len(chosen))
        return rng.logistic(self.centres[:, chosen, walkers], self.scales[:, chosen, walkers]).T
