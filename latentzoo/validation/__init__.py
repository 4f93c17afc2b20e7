"""Checks that engines agree with each other, and with the truth behind simulated data."""

from latentzoo.validation.agreement import compare
from latentzoo.validation.approximation import assess
from latentzoo.validation.calibration import calibrate
from latentzoo.validation.choice import choose
from latentzoo.validation.cross import cross_check
from latentzoo.validation.densities import check_densities
from latentzoo.validation.enumeration import check_exact, enumerate_posterior
from latentzoo.validation.joint import geweke
from latentzoo.validation.matrix import check_zoo
from latentzoo.validation.predictive import check_predictions
from latentzoo.validation.recovery import recover, recovery_curve

__all__ = [
    "assess",
    "calibrate",
    "check_densities",
    "check_exact",
    "check_predictions",
    "check_zoo",
    "choose",
    "compare",
    "cross_check",
    "enumerate_posterior",
    "geweke",
    "recover",
    "recovery_curve",
]
