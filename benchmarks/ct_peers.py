"""The segmentation methods that plyscope is compared with.

A predictor maps an image of shape (rows, columns) to logits of shape (rows, columns, phases).
A classifier maps it to labels of shape (rows, columns).
"""

import hashlib
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from ct_monai import DynUNet, sliding_window_inference
from safetensors.torch import load_file, save_file
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from torch.nn import functional

from plyscope.core.ml.device import supports_bfloat16
from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.metrics.threshold_tuning import compute_probability_histogram, tune_cutoffs
from plyscope.ct.study.grid import Trial
from plyscope.ct.study.trial import ControlLoss, build_seeded_network, train_with_paper_protocol
from plyscope.ct.training.augmentation import RandomCropSampler
from plyscope.ct.training.losses import compute_segmentation_loss
from plyscope.ct.types import OUTSIDE_LABEL

CACHE_DIRECTORY = Path(__file__).parent / ".cache"
USE_BFLOAT16 = supports_bfloat16(torch.device("cpu"))
PAPER_TRIAL = Trial(
    architecture="unet",
    set_size=25,
    study_seed=0,
    optimizer="adam",
    learning_rate=1e-3,
    factor=0.5,
    epochs=300,
)
_SIZE_DIVISOR = 32


def create_classifiers(predictor, dataset):
    """Combine a predictor with each decision rule.

    Parameters
    ----------
    predictor
        The predictor.
    dataset
        The dataset on whose control set the cutoffs are tuned, as plyscope's are.

    Returns
    -------
    dict
        Classifiers by the name of their rule.
    """
    histograms = (
        compute_probability_histogram(predictor(patch.image), patch.labels) for patch in dataset.control
    )
    cutoffs = tune_cutoffs(sum(histograms))
    return {
        "argmax": lambda image: predictor(image).argmax(-1),
        "tuned cutoffs": lambda image: apply_cutoffs(predictor(image), cutoffs),
    }


def create_network_predictor(network, dataset, window_size_px=None):
    """Wrap a trained network as a predictor.

    Parameters
    ----------
    network
        The network, in evaluation mode.
    dataset
        Its training data, which gives the intensity standardization.
    window_size_px
        The side length of MONAI's sliding windows, or None for whole images.

    Returns
    -------
    Callable
        The predictor.
    """
    standardize = _fit_standardizer(dataset)

    @torch.inference_mode()
    def predict_logits(image):
        images = torch.from_numpy(standardize(image))[None, None]
        if window_size_px:
            logits = sliding_window_inference(images, window_size_px, 4, network)
        else:
            rows, columns = image.shape
            padding = (0, -columns % _SIZE_DIVISOR, 0, -rows % _SIZE_DIVISOR)
            logits = network(functional.pad(images, padding, "reflect"))[..., :rows, :columns]
        return logits[0].permute(1, 2, 0).contiguous().numpy()

    return predict_logits


def train_random_forest(patches):
    """Train a pixel classifier on multiscale intensity, edge and texture features, as in ilastik.

    Parameters
    ----------
    patches
        The training patches.

    Returns
    -------
    Callable
        The predictor.
    """
    forest = RandomForestClassifier(50, max_samples=0.25, min_samples_leaf=2, n_jobs=-1, random_state=0)
    labels = np.concatenate([patch.labels.ravel() for patch in patches])
    features = np.concatenate([_compute_features(patch.image) for patch in patches])
    forest.fit(features[labels != OUTSIDE_LABEL], labels[labels != OUTSIDE_LABEL])

    def predict_logits(image):
        probabilities = forest.predict_proba(_compute_features(image))
        return np.log(probabilities + 1e-6).astype(np.float32).reshape(*image.shape, -1)

    return predict_logits


def build_dynunet(phase_count, *, tuned):
    """Build an untrained DynUNet.

    Parameters
    ----------
    phase_count
        The number of phases, with the background.
    tuned
        Build one that is small enough to converge in plyscope's training time, instead of the one that
        nnU-Net plans for 128-pixel patches.

    Returns
    -------
    torch.nn.Module
        The network, in channels-last format.
    """
    level_count, options = (3, {"filters": [16, 32, 64], "norm_name": "batch"}) if tuned else (6, {})
    strides = [1] + [2] * (level_count - 1)
    network = DynUNet(2, 1, phase_count, [3] * level_count, strides, strides[1:], **options)
    return network.to(memory_format=torch.channels_last)


def train_dynunet(dataset, duration_seconds, *, tuned, seed=0):
    """Train a DynUNet for a fixed wall-clock time.

    Parameters
    ----------
    dataset
        The dataset.
    duration_seconds
        The training time.
    tuned
        Use the small network, AdamW and plyscope's augmentation, instead of nnU-Net's network and optimizer.
    seed
        The random seed of the weights and the crops.

    Returns
    -------
    Callable
        The predictor.
    """
    torch.manual_seed(seed)
    phase_count, patches = len(dataset.phases), _standardize_dataset(dataset).train
    network = build_dynunet(phase_count, tuned=tuned)
    noise_std = float(np.median([np.std(patch.image - smooth_image(patch.image)) for patch in patches]))
    crop_size_px, batch_size = (64, 8) if tuned else (128, 2)
    sampler = RandomCropSampler(patches, phase_count, crop_size_px, noise_std, seed)
    if tuned:
        optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    else:
        optimizer = torch.optim.SGD(network.parameters(), momentum=0.99, nesterov=True, weight_decay=3e-5)
    start_time = time.perf_counter()
    while (progress := (time.perf_counter() - start_time) / duration_seconds) < 1:
        if tuned:  # linear warm-up, then cosine decay
            rate_factor = min(0.04 + progress / 0.15, (1 + np.cos(np.pi * progress)) / 2)
        else:
            rate_factor = (1 - progress) ** 0.9
        optimizer.param_groups[0]["lr"] = 0.01 * rate_factor
        network.train(progress < 0.5)  # freezes batch norm for the second half
        images, targets = sampler.sample_batch(batch_size, cutmix=tuned and progress < 0.7)
        with torch.autocast("cpu", enabled=USE_BFLOAT16):
            logits = network(images)
        optimizer.zero_grad()
        compute_segmentation_loss(logits, targets).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 12)
        optimizer.step()
    return create_network_predictor(network.eval(), dataset, None if tuned else 128)


def load_paper_unet(dataset):
    """Load the paper's U-Net from `CACHE_DIRECTORY`, after training it if it is not there.

    Parameters
    ----------
    dataset
        The dataset.

    Returns
    -------
    torch.nn.Module
        The network, in evaluation mode.
    """
    digest = hashlib.sha256(PAPER_TRIAL.model_dump_json().encode())
    for patch in dataset.train + dataset.control:
        digest.update(patch.image.tobytes() + patch.labels.tobytes())
    weights_path = CACHE_DIRECTORY / f"unet-{digest.hexdigest()[:16]}.safetensors"
    if not weights_path.exists():
        weights = _train_paper_unet(_standardize_dataset(dataset))
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        save_file(weights, weights_path)
    network = build_seeded_network(PAPER_TRIAL, len(dataset.phases))
    network.load_state_dict(load_file(weights_path))
    return network.eval()


def _train_paper_unet(dataset):
    """Return the weights from the paper's protocol, in mixed precision if the CPU supports bfloat16."""
    network = build_seeded_network(PAPER_TRIAL, len(dataset.phases))
    network.forward = torch.autocast("cpu", enabled=USE_BFLOAT16)(network.forward)
    network.register_forward_hook(lambda _module, _inputs, logits: logits.float())
    history = train_with_paper_protocol(network, dataset, PAPER_TRIAL, ControlLoss(dataset.control))
    print(f"  trained the paper's U-Net for {len(history.train_loss)} epochs, in {history.seconds:.0f} s")
    return {name: tensor.contiguous() for name, tensor in network.state_dict().items()}


def _fit_standardizer(dataset):
    """Use the training patches' statistics, since all scans of a benchmark have one intensity scale."""
    intensities = np.concatenate([patch.image.ravel() for patch in dataset.train])
    mean, std = intensities.mean(), intensities.std()
    return lambda image: ((image - mean) / std).astype(np.float32)


def _standardize_dataset(dataset):
    standardize = _fit_standardizer(dataset)
    train, control = (
        [replace(patch, image=standardize(patch.image)) for patch in split]
        for split in (dataset.train, dataset.control)
    )
    return replace(dataset, train=train, control=control, test={})


def _compute_features(image):
    return multiscale_basic_features(image, sigma_min=0.5, sigma_max=16).reshape(image.size, -1)
