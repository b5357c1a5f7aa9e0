"""Array type aliases and the reserved label value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Labels = NDArray[np.uint8]
type Mask = NDArray[np.bool_]

# (z, y, x) in µm. A single slice often has no z calibration. This is a plain alias, so that pydantic
# inlines it in JSON schemas.
VoxelSize = tuple[float | None, float, float]

OUTSIDE_LABEL = 255  # outside the specimen in a label volume; unlabelled in an annotation
