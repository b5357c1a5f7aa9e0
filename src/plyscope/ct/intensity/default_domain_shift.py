"""The domain-shift test of a model that has none of its own, as benchmarks/ct_domain_shift.py measures it."""

import numpy as np

from plyscope.ct.intensity.domain_shift import DomainShiftTest

# At a lower rate, the most tolerant of the measured models would set the threshold for all.
DEFAULT_FALSE_POSITIVE_RATE = 0.05
_STANDARD_DEVIATIONS = [0.052, 0.089, 0.045, 0.116, 0.281, 0.569, 0.022]
_THRESHOLD = 4.90

DEFAULT_DOMAIN_SHIFT_TEST = DomainShiftTest(
    covariance=np.diag(np.square(_STANDARD_DEVIATIONS)).tolist(),
    threshold=_THRESHOLD,
    false_positive_rate=DEFAULT_FALSE_POSITIVE_RATE,
)
