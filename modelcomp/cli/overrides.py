"""The `key=value` words of a command line, as the values that each setting takes."""

from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from modelcomp.core.errors import InputError


class Text(str):
    """A value that is used as typed, out of reach of Hydra's grammar and interpolation."""


def parse(words: list[str]) -> dict[str, list[Any]]:
    """Each key with its values: one, or several if it is swept."""
    choices = {}
    for word in words:
        key, equals, text = word.partition("=")
        key = key.lstrip("+")
        if not (key and equals):
            raise InputError(
                f"Expected key=value, not '{word}'. A file is given as data.path=FILE."
            )
        if key in ("hydra.sweep.dir", "hydra.run.dir"):
            raise InputError(f"Name the run's folder with out=, not {key}=.")
        choices[key] = _values(key, text)
    return choices


def _values(key: str, text: str) -> list[Any]:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    if key in ("out", "data.path", "data.predict") or (quoted and key.startswith("data.")):
        return [Text(text[1:-1] if quoted else text)]
    values = _by_hydra(text)
    if key.startswith("data."):
        # Column names hold anything, so only plain numbers and switches go through the grammar.
        plain = values and not any(isinstance(value, str | list | dict) for value in values)
        spelt = ",".join("null" if value is None else str(value) for value in values)
        if plain and (spelt.lower() == text.lower() or text.startswith("range(")):
            return values
        if text.startswith("[") and text.endswith("]") and "," in text:
            return [[Text(name.strip(" '\"")) for name in text[1:-1].split(",")]]
        return [Text(text)]
    if not values:
        raise InputError(f"Cannot read the value in '{key}={text}'.")
    return values


def _by_hydra(text: str) -> list[Any]:
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
        if not override.is_sweep_override():
            return [override.value()]
        swept = override.sweep_iterator(lambda value: getattr(value, "text", value))
        values = [value for value, _ in zip(swept, range(100_001), strict=False)]
    except HydraException:
        return []
    return list({repr(value): value for value in values}.values())
