"""NIST's certified linear regression problems, and the count of correct digits."""

import re
from typing import NamedTuple

import numpy as np

NAMES = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NAMES += [f"Wampler{i}" for i in range(1, 6)]


class Certified(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    standard_errors: np.ndarray
    residual_std: float


def read(folder, name):
    lines = (folder / "regression" / "nist" / f"{name}.dat").read_text().splitlines()
    header, table = "\n".join(lines[:60]), np.loadtxt(lines[60:])
    certified = np.array(re.findall(r"B\d+ +(-?\d\S+) +(\S+)", header), dtype=float)
    residual = float(re.search(r"Standard Deviation +(\d\S*)", header)[1])
    return Certified(table[:, 1:], table[:, 0], *certified.T, residual)


def digits(found, certified):
    """The least log relative error; absolute where the certified value is zero."""
    error = np.abs(found - certified) / np.where(certified, np.abs(certified), 1)
    return float(np.clip(-np.log10(np.max(error) + 1e-15), 0, 15))
