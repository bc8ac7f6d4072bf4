"""A multilayer perceptron with rectified units, trained by AdamW, in single precision."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly

# One batch: the inputs, and the map from the outputs to the gradient of the loss in them.
Batch = tuple[Array, Callable[[Array], Array]]

BATCH = 256  # cases
_WARM_UP = 20  # steps


def steps_for(cases: int, passes: float) -> int:
    """The batches in so many `passes` over the cases. A small set gets more, since it is cheap."""
    return max(round(passes * max(cases, 0.4 * cases + 8000) / BATCH), 1)


@dataclass(frozen=True, eq=False)
class Perceptron(ReadOnly):
    """`widths` counts the inputs, the units of each layer and the outputs.

    `weights` is one vector: for each layer its matrix, row by row, and then its biases.
    """

    widths: Array
    weights: Array

    @classmethod
    def random(cls, widths: tuple[int, ...], rng: np.random.Generator) -> "Perceptron":
        """An untrained network, whose outputs are all near zero."""
        weights = np.zeros(sum((rows + 1) * columns for rows, columns in pairwise(widths)), "f4")
        for layer in (layers := _layers(weights, np.array(widths))):
            layer[:-1] = rng.standard_normal(layer[:-1].shape) / np.sqrt(len(layer))
        layers[-1] *= 0.1
        return cls(np.array(widths), weights)

    @cached_property
    def layers(self) -> list[Array]:
        return _layers(self.weights, self.widths)

    def __call__(self, inputs: Array) -> Array:
        """The outputs, (cases, outputs), for inputs (cases, inputs)."""
        return _forward(self.layers, inputs)[-1]

    def trained(
        self, batch: Callable[[], Batch], steps: int, rate: float, decay: float
    ) -> "Perceptron":
        """A copy after `steps` batches. The learning rate falls linearly from `rate` to zero."""
        weights = self.weights.copy()
        gradient, mean, square = np.zeros((3, len(weights)), weights.dtype)
        layers, slopes = _layers(weights, self.widths), _layers(gradient, self.widths)
        for step in range(1, steps + 1):
            inputs, loss_gradient = batch()
            *activity, outputs = _forward(layers, inputs)
            _backward(layers, activity, loss_gradient(outputs), slopes)
            mean += 0.1 * (gradient - mean)
            # The constant keeps idle units out of the subnormal range, which is far slower.
            square += 0.01 * (gradient * gradient - square + 1e-16)
            mean += 1e-20
            pace = rate * min(step / _WARM_UP, 1 - (step - 1) / steps)
            weights *= 1 - pace * decay
            weights -= pace * (1 - 0.99**step) ** 0.5 * mean / np.sqrt(square)
        return replace(self, weights=weights)


def _layers(weights: Array, widths: Array) -> list[Array]:
    """Views of `weights`, each (inputs + 1, outputs) with the biases in its last row."""
    parts = np.split(weights, np.cumsum((widths[:-1] + 1) * widths[1:])[:-1])
    return [part.reshape(-1, width) for part, width in zip(parts, widths[1:], strict=True)]


def _forward(layers: list[Array], inputs: Array) -> list[Array]:
    activity = [inputs]
    for layer in layers:
        values = activity[-1] @ layer[:-1]
        values += layer[-1]
        if layer is not layers[-1]:
            # Against a row of zeros NumPy takes its vectorised loop; against a scalar it does not.
            np.maximum(values, np.zeros_like(layer[-1]), out=values)
        activity.append(values)
    return activity


def _backward(
    layers: list[Array], activity: list[Array], error: Array, slopes: list[Array]
) -> None:
    ones = np.ones(len(error), error.dtype)
    for layer, inputs, slope in zip(layers[::-1], activity[::-1], slopes[::-1], strict=True):
        np.matmul(inputs.T, error, out=slope[:-1])
        np.matmul(ones, error, out=slope[-1])
        if layer is not layers[0]:
            error = error @ layer[:-1].T
            error *= inputs > 0
