"""The registry of segmentation architectures."""

from collections.abc import Callable
from functools import cache, partial

import torch

from plyscope.core.errors import make_unknown_name_error
from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import count_parameters
from plyscope.ct.networks.compact_unet import CompactUNet
from plyscope.ct.networks.deeplab import DeepLab
from plyscope.ct.networks.densenet import FCDenseNet
from plyscope.ct.networks.fcn import FCN
from plyscope.ct.networks.linknet import LinkNet
from plyscope.ct.networks.segnet import SegNet
from plyscope.ct.networks.unet import UNet

# Each is called with `phase_count`, `width` and `batch_norm`.
# Only the U-Nets have a `receptive_field_radius`. The receptive field of the others exceeds a training patch,
# so their deepest layers are trained mostly on padding, and they must run on tiles of the training size.
ARCHITECTURES: dict[str, Callable[[int, float, bool], SegmentationNetwork]] = {
    "unet-compact": CompactUNet,
    "unet": UNet,
    "fcn-8s": partial(FCN, output_stride=8),
    "fcn-16s": partial(FCN, output_stride=16),
    "segnet": SegNet,
    "fcdensenet": FCDenseNet,
    "linknet": LinkNet,
    "deeplab-resnet18-os8": partial(DeepLab, encoder="resnet18", output_stride=8),
    "deeplab-resnet18-os16": partial(DeepLab, encoder="resnet18", output_stride=16),
    "deeplab-xception-os8": partial(DeepLab, encoder="xception", output_stride=8),
    "deeplab-xception-os16": partial(DeepLab, encoder="xception", output_stride=16),
}


def build_network(
    architecture: str, phase_count: int, width: float = 1.0, batch_norm: bool = True
) -> SegmentationNetwork:
    """Build a network with random weights, drawn from torch's global generator.

    Parameters
    ----------
    architecture
        A key of `ARCHITECTURES`.
    phase_count
        The number of phases, including the background.
    width
        The multiplier of the channel counts.
    batch_norm
        Whether to use batch normalization.

    Returns
    -------
    SegmentationNetwork
        The network, in training mode.

    Raises
    ------
    InputError
        If `architecture` is unknown.
    """
    if architecture not in ARCHITECTURES:
        raise make_unknown_name_error("architecture", architecture, ARCHITECTURES)
    return ARCHITECTURES[architecture](phase_count, width, batch_norm)


@cache
def count_architecture_parameters(architecture: str, phase_count: int, width: float, batch_norm: bool) -> int:
    """Count the parameters of an architecture, without allocating them.

    Parameters
    ----------
    architecture, phase_count, width, batch_norm
        See `build_network`.

    Returns
    -------
    int
        The count, as `count_parameters` defines it.

    Examples
    --------
    >>> count_architecture_parameters("unet", 3, 1.0, False)
    31030723
    """
    with torch.device("meta"):
        return count_parameters(build_network(architecture, phase_count, width, batch_norm))
