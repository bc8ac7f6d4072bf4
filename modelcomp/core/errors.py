"""The errors that users are meant to see."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Data or settings that cannot be used. The message is one line that names the cause."""


class Inapplicable(InputError):
    """A model that does not suit these data. A comparison lists it as skipped, not as failed."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one suggested."""
    names = list(choices)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return InputError(f"Unknown {kind} '{name}'.{hint} Choose from: {listed}.")


def require_count(name: str, value: object, low: int, high: int) -> None:
    """Refuse a setting that is not a whole number from `low` to `high`."""
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if not (whole and low <= value <= high):  # type: ignore[operator]
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")


def require_positive(name: str, value: object) -> None:
    """Refuse a setting that is not a finite number above zero."""
    number = hasattr(value, "__float__") and not isinstance(value, bool)
    if not (number and 0 < value < float("inf")):  # type: ignore[operator]
        raise InputError(f"{name} must be a number above zero, not {value!r}.")


def require_switch(name: str, value: object) -> None:
    """Refuse a setting that is neither true nor false."""
    import numpy as np  # the commands import this module before they need NumPy

    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is true or false, not {value!r}.")


def require_probability(probability: float) -> None:
    """Refuse a probability that is not strictly between 0 and 1."""
    if not 0 < probability < 1:
        raise InputError(f"A probability lies between 0 and 1, unlike {probability}.")


def reason(error: BaseException) -> str:
    """One line that says what went wrong."""
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
