"""Simulation of a CT reconstruction's artefacts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from plyscope.ct.synthetic.noise import generate_correlated_noise
from plyscope.ct.types import Array

AIR_INTENSITY = 45
CONTRAST = 125  # the intensity of impregnated material above that of air


@dataclass(frozen=True)
class ScannerModel:
    """The strength of each artefact. Amplitudes are fractions of the contrast between air and material.

    Attributes
    ----------
    blur
        The standard deviation of the Gaussian point spread function, in voxels.
    noise
        The standard deviation of the noise.
    cupping
        The rise in intensity from the centre of a slice to its corners.
    rings
        The standard deviation of the ring artefacts.
    """

    blur: float = 0.75
    noise: float = 0.075
    cupping: float = 0.08
    rings: float = 0.015


def simulate_scan(attenuation: Array, seed: int, scanner: ScannerModel | None = None) -> NDArray[np.uint8]:
    """Simulate an 8-bit reconstruction with blur, cupping, rings and correlated noise.

    Parameters
    ----------
    attenuation
        Shape (slices, rows, columns), with 0 for air and about 1 for impregnated material.
    seed
        The random seed of the rings and the noise.
    scanner
        The artefacts; by default those of the sample.

    Returns
    -------
    NDArray
        Intensities of the same shape, about 45 in air and 170 in material.
    """
    scanner, rng = scanner or ScannerModel(), np.random.default_rng([seed, 1])
    _, rows, columns = attenuation.shape
    y, x = np.ogrid[:rows, :columns]
    radius = np.hypot(y - rows / 2, x - columns / 2)
    rings = generate_correlated_noise(rng, (int(radius.max()) + 1,), (1.0,))[radius.astype(int)]
    cupping_gain = 1 + scanner.cupping * ((radius / radius.max()) ** 2 - 0.5)
    volume = ndimage.gaussian_filter(attenuation, scanner.blur, mode="nearest")
    volume *= cupping_gain.astype(np.float32)
    volume += scanner.rings * rings
    volume += scanner.noise * generate_correlated_noise(rng, attenuation.shape, (0, 0.65, 0.65))
    return quantize_intensities(AIR_INTENSITY + CONTRAST * volume)


def quantize_intensities(intensities: Array) -> NDArray[np.uint8]:
    """Round `intensities` of any shape, and clip them to 8 bits."""
    return np.asarray(np.rint(intensities).clip(0, 255), np.uint8)
