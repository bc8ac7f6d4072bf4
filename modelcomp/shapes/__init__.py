"""Models of closed outlines."""

from modelcomp.shapes.base import ShapeFit as ShapeFit
from modelcomp.shapes.base import ShapeModel as ShapeModel
from modelcomp.shapes.base import outline_evidence as outline_evidence
from modelcomp.shapes.completion import Completion as Completion
from modelcomp.shapes.completion import Filling as Filling
from modelcomp.shapes.conjugate import Full as Full
from modelcomp.shapes.conjugate import Isotropic as Isotropic
from modelcomp.shapes.conjugate import Stationary as Stationary
from modelcomp.shapes.gaussian import GaussianFit as GaussianFit
from modelcomp.shapes.geometry import from_coefficients as from_coefficients
from modelcomp.shapes.geometry import to_coefficients as to_coefficients
from modelcomp.shapes.hierarchical import HeavyTailed as HeavyTailed
from modelcomp.shapes.hierarchical import Shrunk as Shrunk
from modelcomp.shapes.interpolation import Interpolation as Interpolation
from modelcomp.shapes.lecture import lecture_scores as lecture_scores
from modelcomp.shapes.low_rank import LowRank as LowRank
from modelcomp.shapes.occlusion import Occlusion as Occlusion
from modelcomp.shapes.outlines import Outlines as Outlines
from modelcomp.shapes.smooth import AngleRegression as AngleRegression
from modelcomp.shapes.smooth import DecayingFourier as DecayingFourier
from modelcomp.shapes.smooth import FourierBasis as FourierBasis
from modelcomp.shapes.smooth import GaussianBasis as GaussianBasis
from modelcomp.shapes.smooth import Matern as Matern
from modelcomp.shapes.smooth import Polynomial as Polynomial
from modelcomp.shapes.smooth import SigmoidBasis as SigmoidBasis
from modelcomp.shapes.splitting import split as split
