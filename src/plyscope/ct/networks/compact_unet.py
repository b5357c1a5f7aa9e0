"""The production network: a small U-Net that works on cells of 2×2 pixels, never at full resolution."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import build_conv_block, scale_channels

MAX_ACTIVATION = 4.0  # activations are clipped to it, so one 8-bit scale serves all layers and all scans


def _build_clipped_block(
    in_channels: int, out_channels: int, batch_norm: bool, stride: int = 1, kernel_size: int = 3
) -> nn.Sequential:
    block = build_conv_block(
        in_channels, out_channels, batch_norm, stride, kernel_size=kernel_size, relu=False
    )
    return block.append(nn.Hardtanh(0, MAX_ACTIVATION, inplace=True))


def _to_cells(pixels: Tensor) -> Tensor:
    """View (batch, rows, columns, channels) as (batch, rows / 2, columns / 2, 2, 2 × channels)."""
    batch_size, rows, columns, _ = pixels.shape
    return pixels.reshape(batch_size, rows // 2, 2, columns // 2, -1).transpose(2, 3)


def _to_pixels(cells: Tensor) -> Tensor:
    """Rearrange (batch, rows, columns, 4 × channels) to (batch, 2 × rows, 2 × columns, channels)."""
    batch_size, rows, columns, _ = cells.shape
    pixel_rows = cells.reshape(batch_size, rows, columns, 2, -1).transpose(2, 3)
    return pixel_rows.reshape(batch_size, 2 * rows, 2 * columns, -1)


def to_channels_last(features: Tensor) -> Tensor:
    """Move the channel axis to the end, where the channels-last memory format stores it.

    Parameters
    ----------
    features
        (batch, channels, rows, columns).

    Returns
    -------
    Tensor
        A view, (batch, rows, columns, channels).
    """
    return features.permute(0, 2, 3, 1)


def to_channels_first(features: Tensor) -> Tensor:
    """Invert `to_channels_last`.

    Parameters
    ----------
    features
        (batch, rows, columns, channels).

    Returns
    -------
    Tensor
        A view, (batch, channels, rows, columns).
    """
    return features.permute(0, 3, 1, 2)


class SkipMerge(nn.Module):
    """An additive skip connection, with sub-pixel upsampling of the coarse features."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        """Add the two levels.

        Parameters
        ----------
        coarse
            (batch, 4 × channels, rows / 2, columns / 2).
        fine
            (batch, channels, rows, columns).

        Returns
        -------
        Tensor
            The sum, clipped to `MAX_ACTIVATION`, with the shape of `fine`.
        """
        pixels = to_channels_last(fine)
        cells = _to_cells(pixels)
        # The sum inherits the memory layout of `fine`, so the reshape below copies nothing.
        sums = cells + to_channels_last(coarse).reshape(cells.shape)
        merged = to_channels_first(sums.transpose(2, 3).reshape(pixels.shape))
        return functional.hardtanh(merged, 0, MAX_ACTIVATION, inplace=True)


class CompactUNet(SegmentationNetwork):
    """A U-Net with levels at 1/2, 1/4 and 1/8 resolution, additive skips, and 2×2 pixels of logits per cell.

    Parameters
    ----------
    phase_count, width, batch_norm
        See `build_network`.
    """

    size_divisor = 8
    receptive_field_radius = 48
    max_tile_size = 2048
    learning_rate = 1e-2

    def __init__(self, phase_count: int, width: float = 1.0, batch_norm: bool = True) -> None:
        super().__init__()
        channels = [scale_channels(count, width) for count in (32, 32, 48)]
        head_channels = scale_channels(16, width)  # twice as many would slow the whole network by a third
        self.stem = _build_clipped_block(4, channels[0], batch_norm)
        self.down = nn.ModuleList(
            nn.Sequential(
                _build_clipped_block(fine, coarse, batch_norm, stride=2),
                _build_clipped_block(coarse, coarse, batch_norm),
            )
            for fine, coarse in pairwise(channels)
        )
        self.widen = nn.ModuleList(
            _build_clipped_block(coarse, 4 * fine, batch_norm, kernel_size=1)
            for fine, coarse in pairwise(channels)
        )
        self.merge = SkipMerge()
        self.up = nn.ModuleList(
            [
                _build_clipped_block(channels[0], head_channels, batch_norm),
                _build_clipped_block(channels[1], channels[1], batch_norm),
            ]
        )
        self.head = nn.Conv2d(head_channels, 4 * phase_count, 3, padding=1)

    def compute_cell_logits(self, cells: Tensor) -> Tensor:
        """Compute logits without rearranging cells to pixels.

        Parameters
        ----------
        cells
            Normalized intensities, (batch, cell rows, cell columns, 4).

        Returns
        -------
        Tensor
            (batch, cell rows, cell columns, 4 × phases).
        """
        levels = [self.stem(to_channels_first(cells))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for widen, up in zip(reversed(self.widen), reversed(self.up), strict=True):
            features = up(self.merge(widen(features), levels.pop()))
        return to_channels_last(self.head(features))

    def compute_logits(self, images: Tensor) -> Tensor:
        """Implement `SegmentationNetwork.compute_logits`."""
        cells = _to_cells(to_channels_last(images)).flatten(3)
        return to_channels_first(_to_pixels(self.compute_cell_logits(cells)))
