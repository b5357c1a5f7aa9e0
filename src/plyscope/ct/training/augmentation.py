"""Training batches of random crops, augmented in the ways that scans differ."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from plyscope.ct.datasets.patch import Patch
from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.training.losses import encode_one_hot
from plyscope.ct.types import OUTSIDE_LABEL, Mask

_FOREGROUND_PROBABILITY = 1 / 3  # of a crop that is placed on a foreground phase, to oversample rare voids
_WARP_PROBABILITY = 0.4
_CUTMIX_PROBABILITY = 0.75
_MAX_LOG_ZOOM, _MAX_ROTATION_RADIANS = 0.1, np.pi / 4
_BLUR_PROBABILITY, _MAX_BLUR_SIGMA_PX = 0.04, 1.0
_MAX_LOG_GAIN, _MAX_OFFSET = 0.01, 0.01  # more costs accuracy where intensity alone identifies a phase
_MAX_ADDED_NOISE = 1.6  # as a multiple of `noise_level`
_MAX_NOISE_CORRELATION_PX = 0.9
_MAX_POSITIONS_PER_PHASE = 20_000


class RandomCropSampler:
    """Draws augmented square crops from annotated patches.

    Parameters
    ----------
    patches
        Normalized patches. One that is smaller than a crop is mirrored, with the extension unlabelled.
    phase_count
        The number of phases, including the background. Each must occur in `patches`.
    crop_size
        The side length of a crop, in pixels.
    noise_level
        The standard deviation of the patches' finest texture band, which scales the added noise.
    seed
        The seed of all random draws.
    """

    def __init__(
        self, patches: list[Patch], phase_count: int, crop_size: int, noise_level: float, seed: int
    ) -> None:
        self._phase_count, self._crop_size, self._noise_level = phase_count, crop_size, noise_level
        self._rng = np.random.default_rng(seed)
        self._images, self._labels = [], []
        for patch in patches:
            padding = [(0, max(crop_size - size, 0)) for size in patch.image.shape]
            self._images.append(torch.from_numpy(np.pad(patch.image, padding, "symmetric")))
            self._labels.append(
                torch.from_numpy(np.pad(patch.labels, padding, constant_values=OUTSIDE_LABEL))
            )
        self._labeled_positions = self._sample_positions([patch.labels != OUTSIDE_LABEL for patch in patches])
        self._foreground_positions = [
            self._sample_positions([patch.labels == phase for patch in patches])
            for phase in range(1, phase_count)
        ]

    def sample_batch(self, batch_size: int, *, cutmix: bool = False) -> tuple[Tensor, Tensor]:
        """Draw one batch.

        Parameters
        ----------
        batch_size
            The number of crops.
        cutmix
            Whether the crops may exchange a rectangle.

        Returns
        -------
        images
            (batch, 1, crop_size, crop_size).
        targets
            Each phase's fraction of each pixel, (batch, phases, crop_size, crop_size).
        """
        rng, size = self._rng, self._crop_size
        planes = torch.stack([self._sample_crop() for _ in range(batch_size)])
        if cutmix and rng.random() < _CUTMIX_PROBABILITY:
            self._apply_cutmix(planes)
        gain_draws, offset_draws, noise_draws = torch.tensor(
            rng.uniform(-1, 1, (3, batch_size, 1, 1, 1)), dtype=torch.float32
        )
        correlated_noise = self._sample_noise(
            (batch_size, 1, size, size), rng.uniform(0, _MAX_NOISE_CORRELATION_PX)
        )
        noise_amplitudes = _MAX_ADDED_NOISE * self._noise_level * noise_draws.clamp(min=0)
        images = planes[:, :1] + correlated_noise * noise_amplitudes
        return images * (_MAX_LOG_GAIN * gain_draws).exp() + _MAX_OFFSET * offset_draws, planes[:, 1:]

    def _sample_positions(self, masks: list[Mask]) -> list[list[int]]:
        """Return a random sample of the (patch index, y, x) at which the masks are true."""
        probability = min(_MAX_POSITIONS_PER_PHASE / sum(int(mask.sum()) for mask in masks), 1)
        return [
            [patch_index, *position]
            for patch_index, mask in enumerate(masks)
            for position in np.argwhere(
                mask & (self._rng.random(mask.shape, np.float32) < probability)
            ).tolist()
        ]

    def _apply_cutmix(self, planes: Tensor) -> None:
        """Exchange one rectangle between crops, so that the network learns textures, not the few layouts."""
        shape = self._rng.integers(self._crop_size // 4, 3 * self._crop_size // 4, 2)
        (top, left), (height, width) = self._rng.integers(self._crop_size - shape), shape
        window = planes[..., top : top + height, left : left + width]
        window.copy_(window.roll(1, 0))

    def _sample_crop(self) -> Tensor:
        """Return (1 + phases, crop_size, crop_size): the image, followed by the targets."""
        rng, size = self._rng, self._crop_size
        positions = self._labeled_positions
        if rng.random() < _FOREGROUND_PROBABILITY:
            positions = self._foreground_positions[rng.integers(len(self._foreground_positions))]
        patch_index, y, x = positions[rng.integers(len(positions))]
        image, labels = self._images[patch_index], self._labels[patch_index]
        offset_y, offset_x = rng.integers(size // 8, size - size // 8, 2).tolist()
        top = min(max(y - offset_y, 0), image.shape[0] - size)
        left = min(max(x - offset_x, 0), image.shape[1] - size)
        margin = size // 4 if rng.random() < _WARP_PROBABILITY else 0
        window_top, window_left = max(top - margin, 0), max(left - margin, 0)
        window = np.s_[None, window_top : top + size + margin, window_left : left + size + margin]
        planes = torch.cat([image[window], encode_one_hot(labels[window], self._phase_count)[0]])
        if margin:
            planes = self._warp_crop(planes, top - window_top, left - window_left)
        if rng.random() < _BLUR_PROBABILITY:
            planes[0] = self._blur_image(planes[0])
        planes = planes.flip([axis for axis in (1, 2) if rng.random() < 0.5])
        return planes.mT if rng.random() < 0.5 else planes

    def _warp_crop(self, planes: Tensor, top: int, left: int) -> Tensor:
        """Rotate and zoom the crop at (`top`, `left`) of `planes` about its centre, reflecting at edges."""
        size, angle = self._crop_size, self._rng.uniform(-_MAX_ROTATION_RADIANS, _MAX_ROTATION_RADIANS)
        zoom = np.exp(self._rng.uniform(-_MAX_LOG_ZOOM, _MAX_LOG_ZOOM, (2, 1)))
        linear = size * zoom * [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        source_size = np.array(planes.shape[:0:-1])[:, None]  # x, y
        center = (2 * np.array([[left], [top]]) + size) / source_size - 1
        matrix = torch.from_numpy(np.hstack([linear / source_size, center]).astype(np.float32))
        grid = functional.affine_grid(matrix[None], [1, 1, size, size], align_corners=False)
        return torch.cat(
            [
                functional.grid_sample(source[None], grid, mode, "reflection", align_corners=False)[0]
                for source, mode in ((planes[:1], "bicubic"), (planes[1:], "bilinear"))
            ]
        )

    def _sample_noise(self, shape: tuple[int, ...], sigma_px: float) -> Tensor:
        """Return noise of unit variance that is spatially correlated, as a CT reconstruction's is."""
        noise = ndimage.gaussian_filter(self._rng.standard_normal(shape, np.float32), sigma_px, axes=(-2, -1))
        return torch.from_numpy(noise / noise.std())

    def _blur_image(self, image: Tensor) -> Tensor:
        """Blur, then restore some of the noise that this removes, since a scanner adds noise after blur."""
        blurred = torch.from_numpy(smooth_image(image.numpy(), self._rng.uniform(0.4, _MAX_BLUR_SIGMA_PX)))
        return blurred + self._sample_noise(image.shape, 0.6) * (2 * self._noise_level * self._rng.random())
