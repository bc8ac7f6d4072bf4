"""Bayesian model comparison for tables and closed outlines."""

from modelcomp.core.errors import InputError as InputError
from modelcomp.core.evidence import Evidence as Evidence
