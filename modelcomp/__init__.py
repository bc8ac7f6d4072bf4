"""Bayesian model comparison for tables and closed outlines."""

from modelcomp.comparison.averaging import average as average
from modelcomp.comparison.compare import compare as compare
from modelcomp.comparison.table import bayes_factors as bayes_factors
from modelcomp.comparison.table import families as families
from modelcomp.comparison.table import rank as rank
from modelcomp.core.errors import InputError as InputError
from modelcomp.core.evidence import Evidence as Evidence
from modelcomp.io.store import open_results as open_results
from modelcomp.regression.bases import FourierBasis as FourierBasis
from modelcomp.regression.bases import GaussianBasis as GaussianBasis
from modelcomp.regression.bases import Linear as Linear
from modelcomp.regression.bases import Polynomial as Polynomial
from modelcomp.regression.bases import SigmoidBasis as SigmoidBasis
from modelcomp.regression.basis import Basis as Basis
from modelcomp.regression.basis import FunctionBasis as FunctionBasis
from modelcomp.regression.basis import Sum as Sum
from modelcomp.regression.linear import Regression as Regression
from modelcomp.regression.priors import EmpiricalBayes as EmpiricalBayes
from modelcomp.regression.priors import FixedPrecisions as FixedPrecisions
from modelcomp.regression.priors import Hierarchical as Hierarchical
from modelcomp.regression.priors import NormalGamma as NormalGamma
from modelcomp.regression.priors import ZellnerSiow as ZellnerSiow
