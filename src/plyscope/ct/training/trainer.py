"""The production training recipe, which is the same for all datasets."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from plyscope.core.ml.device import select_device, supports_bfloat16
from plyscope.core.ml.training_loop import TrainingHistory, fit_network
from plyscope.ct.config import TrainConfig
from plyscope.ct.datasets.patch import tile_patch
from plyscope.ct.datasets.sampling import subsample_patches
from plyscope.ct.intensity.statistics import compute_intensity_statistics
from plyscope.ct.networks import build_network
from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.compact_unet import CompactUNet
from plyscope.ct.training.augmentation import RandomCropSampler
from plyscope.ct.training.losses import compute_segmentation_loss, encode_one_hot
from plyscope.ct.training.muon import Muon
from plyscope.ct.training.preparation import PreparedDataset

_MAX_EPOCHS = 30  # an epoch is one point of the loss curve
_WEIGHT_DECAY = 0.1
_CONTROL_TILE_SIZE_PX, _MAX_CONTROL_TILES = 128, 20
# These two are fractions of the steps.
_BATCH_NORM_FREEZE_START = 0.2  # batch statistics speed up early training, but add noise that inference lacks
_CUTMIX_END = 0.7  # the last steps use unmixed crops, as a scan has no seams


def train_network(data: PreparedDataset, config: TrainConfig) -> tuple[SegmentationNetwork, TrainingHistory]:
    """Train a new network. This seeds torch's global generator.

    The control loss is only recorded. It selects nothing, so the control set can still measure the errors.

    Parameters
    ----------
    data
        The normalized dataset.
    config
        The architecture and the hyperparameters.

    Returns
    -------
    network
        The network after the last step, in eval mode and on the compute device.
    history
        The losses per epoch, and whether the training diverged.
    """
    device, phase_count = select_device(), len(data.dataset.phases)
    torch.manual_seed(config.seed)
    network = build_network(config.arch, phase_count, config.width)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    sampler = RandomCropSampler(
        data.train, phase_count, config.crop, _estimate_noise_level(data), config.seed
    )
    control_tiles = [tile for patch in data.control for tile in tile_patch(patch, _CONTROL_TILE_SIZE_PX)]
    control_tiles = control_tiles[:: math.ceil(len(control_tiles) / _MAX_CONTROL_TILES)]
    epochs = min(_MAX_EPOCHS, math.ceil(config.steps / 10))
    steps_by_epoch = iter(np.array_split(np.arange(config.steps), epochs))
    is_compact = isinstance(network, CompactUNet)

    def compute_loss(images: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=supports_bfloat16(device)):
            logits = network(images.to(device))
        return compute_segmentation_loss(logits, targets.to(device))

    def generate_losses() -> Iterator[Tensor]:
        steps = next(steps_by_epoch)
        if is_compact and steps[0] >= _BATCH_NORM_FREEZE_START * config.steps:
            network.eval()
        for step in steps.tolist():
            use_cutmix = step < _CUTMIX_END * config.steps
            yield compute_loss(*sampler.sample_batch(config.batch_size, cutmix=use_cutmix))

    def compute_control_loss() -> float:
        losses = [
            compute_loss(
                torch.tensor(tile.image)[None, None],
                encode_one_hot(torch.tensor(tile.labels)[None], phase_count),
            )
            for tile in control_tiles
        ]
        return float(torch.stack(losses).mean())

    learning_rate = config.learning_rate or network.learning_rate
    kernels = [parameter for parameter in network.parameters() if is_compact and parameter.ndim == 4]
    other_parameters = [
        parameter for parameter in network.parameters() if not is_compact or parameter.ndim != 4
    ]
    optimizer = Muon(
        kernels, other_parameters, lr=learning_rate, weight_decay=_WEIGHT_DECAY, fused=device.type == "cpu"
    )
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, config.steps + 1, pct_start=0.15
    )
    history = fit_network(
        network,
        optimizer,
        generate_losses,
        epochs=epochs,
        scheduler=scheduler,
        control_loss=compute_control_loss,
    )
    return network, history


def _estimate_noise_level(data: PreparedDataset) -> float:
    """Return the standard deviation of the training patches' finest texture band, or 0 if there is none."""
    patches = subsample_patches(data.train)
    images, labels = [patch.image for patch in patches], [patch.labels for patch in patches]
    bands = compute_intensity_statistics(images, labels, len(data.dataset.phases), data.anchors).bands
    return bands[0] if bands else 0.0
