"""Guesses at a missing arc from other parts of the same outline, mirrored or repeated.

Let T be the steps round the outline, zero across the gap, and w a weight that falls with distance
from the gap. The stretch s places along matches the gap's surroundings as well as
|Σ wₖ T̄ₖ Tₖ₊ₛ| / Σ wₖ |Tₖ|², and the phase of the sum is the turn between the two. A mirrored
stretch has Σ wₖ Tₖ Tₛ₋ₖ instead. One FFT gives every s.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from modelcomp.core.arrays import Array
from modelcomp.shapes.learned.arcs import to_arcs

# Whether the stretch is mirrored, and how far w reaches, in lengths of the gap.
_SEARCHES = ((True, 0.3), (True, 0.8), (True, 2.5), (False, 0.4))
_SHARPNESS = 8


@lru_cache(maxsize=256)
def _tables(size: int, width: int, mirrored: bool, reach: float) -> tuple[Array, ...]:
    """w (D,); 1 / the weight that meets visible steps at each shift (D,); each shift's penalty for
    copying from the gap itself (D,); and which steps of the gap each shift supplies (D, width + 1).
    """
    k = np.arange(size)
    count = size - width - 1
    seen = k < count
    weight = seen * np.exp(-np.abs(np.minimum(k, count - 1 - k)) / (reach * (width + 1)))
    weight = weight / weight.sum()
    meets = seen[(k[:, None] + (-k if mirrored else k)) % size]
    supplied = meets[:, count:]
    lacking = 1 - supplied.mean(axis=1)
    tables = weight, 1 / (meets @ weight + 0.02), 0.3 * lacking + (lacking > 0.6), supplied
    return tuple(table.astype("f4") for table in tables)


def echoes(steps: Array, width: int) -> tuple[Array, Array]:
    """Guessed arcs, (cases, searches, TERMS), and 4 measures of trust in each, (cases, 4 searches).

    steps: (cases, D − width − 1), between the visible points, in the gap's frame.
    """
    size = steps.shape[1] + width + 1
    padded = np.zeros((len(steps), size), "c8")
    padded[:, : steps.shape[1]] = steps
    spectrum, energy = fft.fft(padded), np.abs(padded) ** 2
    chord = -steps.sum(axis=1, keepdims=True)
    guesses, trust = [], []
    for mirrored, reach in _SEARCHES:
        weight, gain, penalty, supplied = _tables(size, width, mirrored, reach)
        near = fft.fft(padded * weight, overwrite_x=True)
        match = fft.ifft(spectrum * (near if mirrored else near.conj()), overwrite_x=True)
        strength = np.abs(match) + 1e-12
        misfit = 1 + penalty - strength * gain / (energy @ weight + 1e-12)[:, None]
        misfit = misfit.clip(0.01, None)
        least = misfit.min(axis=1, keepdims=True)
        shares = (least / misfit) ** _SHARPNESS
        best = 1 / shares.sum(axis=1, keepdims=True)
        shares *= best
        # The average of all stretches, each turned into place, is another convolution.
        blend = fft.fft(match * (shares / strength), overwrite_x=True)
        blend = blend * spectrum.conj() if mirrored else spectrum * blend.conj()
        copied = fft.ifft(blend, overwrite_x=True)[:, -width - 1 :]
        # What the copy lacks to reach the far end goes mostly to the steps that it did not supply.
        slack = 1.02 - shares @ supplied
        miss, total = chord - copied.sum(axis=1, keepdims=True), slack.sum(axis=1, keepdims=True)
        copied = copied + slack * (miss / total) - chord / (width + 1)
        guesses.append(to_arcs(copied.cumsum(axis=1)[:, :-1]))
        trust += [1.5 * np.log(least) + 2, np.log(np.abs(miss) + 0.02) + 1.5]
        trust += [3 * best - 1.5, 3 * total / (width + 1)]
    return np.stack(guesses, axis=1), np.hstack(trust)
