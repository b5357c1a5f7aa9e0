"""The base class of the segmentation networks.

The names of a network's submodules are keys in stored weights, so they cannot change without a migration.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional


class SegmentationNetwork(nn.Module, ABC):
    """A network that gives each pixel one logit per phase, for images of any size.

    Attributes
    ----------
    size_divisor
        Inputs are padded to a multiple of this many pixels, and tiles start at one.
    receptive_field_radius
        The tile margin, in pixels, that prevents seams. None for a network that depends on its whole input,
        and so needs tiles of the size that it was trained on.
    max_tile_size
        The side length, in pixels, above which an image is tiled to limit memory.
    learning_rate
        The default peak learning rate of `ct train`.
    """

    size_divisor: ClassVar[int]
    receptive_field_radius: ClassVar[int | None]
    max_tile_size: ClassVar[int] = 512
    learning_rate: ClassVar[float] = 1e-3

    @abstractmethod
    def compute_logits(self, images: Tensor) -> Tensor:
        """Compute the logits of images that need no padding.

        Parameters
        ----------
        images
            (batch, 1, rows, columns), where rows and columns are multiples of `size_divisor`.

        Returns
        -------
        Tensor
            (batch, phases, rows, columns).
        """

    def forward(self, images: Tensor) -> Tensor:
        """Compute the logits of images of any size.

        Parameters
        ----------
        images
            Normalized intensities, (batch, 1, rows, columns).

        Returns
        -------
        Tensor
            (batch, phases, rows, columns).
        """
        rows, columns = images.shape[-2:]
        bottom_padding, right_padding = -rows % self.size_divisor, -columns % self.size_divisor
        if bottom_padding or right_padding:
            padded = functional.pad(images, (0, right_padding, 0, bottom_padding), "replicate")
            return self.compute_logits(padded)[..., :rows, :columns]
        return self.compute_logits(images)
