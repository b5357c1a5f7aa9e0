"""Compare the speed and memory of CT inspection with its peers, on the same cores and synthetic scan.

    python benchmarks/ct_speed.py MODEL [--scale]

MODEL is a bundle trained on the sample. --scale adds a scan with ten times the slices, and needs 10 GB of
disk. The peers' networks are timed on a few slices, and their time for the scan is extrapolated.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from functools import partial
from pathlib import Path

import cc3d
import numpy as np
import torch
from ct_monai import sliding_window_inference
from ct_peers import USE_BFLOAT16, build_dynunet, train_random_forest
from skimage import measure
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from plyscope import ct
from plyscope.core.ml.bundle import load_bundle
from plyscope.ct.analysis.particles import ParticleFinder
from plyscope.ct.bundle import CtManifest
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.io.writers import write_tiff_stack
from plyscope.ct.networks import build_network
from plyscope.ct.networks.blocks import fold_batch_norm
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.study.baselines import fit_baselines
from plyscope.ct.synthetic.phantom import VOXEL_SIZE_UM
from plyscope.ct.synthetic.sample import generate_coupon
from plyscope.ct.volume import SYNTHETIC_MARKER, create_scan_from_array

SLICE_COUNT = 1000
BLOCK_SLICE_COUNT = 40  # generated once, and mirrored along z for longer scans
SIDE_PX = 700
PHASE_COUNT = 3
FLOAT_DTYPES = [torch.float32, torch.bfloat16] if USE_BFLOAT16 else [torch.float32]
# A child process inherits its parent's peak RSS, so a small intermediate process measures the command.
PEAK_RSS_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _measure_seconds(function, repeat_count=2):
    """Return the shortest duration, after one warm-up call."""
    durations = []
    for _ in range(repeat_count + 1):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations[1:])


def _measure_command(block, slice_count, model_directory, work_directory):
    """Return the seconds and peak GB of `ct segment` on `block`, mirrored to `slice_count` slices."""
    indices = np.pad(np.arange(len(block)), (0, slice_count), "symmetric")[:slice_count]
    scan_path, output_directory = work_directory / "scan.tif", work_directory / "out"
    shape = (slice_count, *block.shape[1:])
    write_tiff_stack(scan_path, (block[z] for z in indices), shape, (VOXEL_SIZE_UM,) * 3, SYNTHETIC_MARKER)
    os.sync()
    arguments = ["ct", "segment", scan_path, "-m", model_directory, "-o", output_directory]
    command = [sys.executable, "-m", "plyscope", *arguments]
    start_time = time.perf_counter()
    peak_kib = int(subprocess.check_output([sys.executable, "-c", PEAK_RSS_SCRIPT, *command]))
    seconds = time.perf_counter() - start_time
    shutil.rmtree(output_directory)
    return seconds, peak_kib * 1024 / 1e9


def _optimize_for_inference(network, dtype=torch.float32):
    fold_batch_norm(network)
    return network.to(dtype, memory_format=torch.channels_last)


def _measure_peak_operations():
    """Return operations per second by dtype: the better of GEMM and convolution, whose libraries differ."""
    peaks = {}
    for dtype in FLOAT_DTYPES:
        matrix, kernel = torch.randn(2048, 2048, dtype=dtype), torch.randn(256, 256, 3, 3, dtype=dtype)
        image = matrix.view(1, 128, 128, 256).permute(0, 3, 1, 2)
        gemm_seconds = _measure_seconds(partial(torch.mm, matrix, matrix), 5)
        convolution_seconds = _measure_seconds(partial(torch.conv2d, image, kernel, padding=1), 5)
        peaks[dtype] = max(2 * 2048**3 / gemm_seconds, 2 * 128**2 * kernel.numel() / convolution_seconds)
    matrix = torch.randint(-60, 60, (4096, 4096), dtype=torch.int8)
    # Without VNNI, torch uses a scalar int8 kernel, which is no peak and would take minutes at full size.
    probe = matrix[:512, :512].contiguous()
    if 2 * 512**3 / _measure_seconds(partial(torch._int_mm, probe, probe.T)) > peaks[torch.float32] / 10:
        peaks[torch.int8] = 2 * 4096**3 / _measure_seconds(partial(torch._int_mm, matrix, matrix.T), 20)
    return peaks


@torch.inference_mode()
def _measure_throughput(network, images, window_size_px=None, batch_size=1, **options):
    """Return Mvox/s from normalized slices to labels, on whole slices or in MONAI's sliding windows."""

    def predict_labels():
        for image in images.split(1):
            if window_size_px:
                logits = sliding_window_inference(image, window_size_px, batch_size, network, **options)
            else:
                logits = network(image)
            logits.max(1)

    return images.numel() / _measure_seconds(predict_labels) / 1e6


def _measure_peers(block, labels, plyscope_network):
    """Return each peer's throughput in Mvox/s."""
    images = torch.from_numpy((block[:10] - 170.0) / 125).float()[:, None]
    padded_images = functional.pad(images, (0, -SIDE_PX % 32) * 2)
    rates = {}
    for dtype in FLOAT_DTYPES:
        unet = _optimize_for_inference(build_network("unet", PHASE_COUNT), dtype)
        rates[f"paper's U-Net, whole slices, {dtype}"] = _measure_throughput(unet, images[:1].to(dtype))
    unet = _optimize_for_inference(unet)
    rates["paper's U-Net, MONAI's 128-pixel windows"] = _measure_throughput(unet, images[:1], 128, 4)
    rates["MONAI on plyscope's float32 weights, 128-pixel windows"] = _measure_throughput(
        plyscope_network, images, 128, 8
    )
    rates["MONAI on plyscope's float32 weights, best window"] = max(
        _measure_throughput(plyscope_network, images, window_size_px, batch_size, overlap=0)
        for window_size_px, batch_size in ((SIDE_PX, 1), (352, 1), (352, 4), (176, 4))
    )
    default_dynunet = build_dynunet(PHASE_COUNT, tuned=False).eval()
    rates["DynUNet, defaults"] = _measure_throughput(default_dynunet, padded_images[:1], 128, 4)
    tuned_dynunet = build_dynunet(PHASE_COUNT, tuned=True).eval()
    rates["DynUNet, tuned"] = max(
        _measure_throughput(tuned_dynunet.to(dtype), padded_images[:3].to(dtype)) for dtype in FLOAT_DTYPES
    )
    patches = [Patch(Path(), block[z, :128, :128], labels[z, :128, :128]) for z in range(25)]
    lookup_table = fit_baselines(patches, PHASE_COUNT)["best grey band"](np.arange(256))
    functions = {
        "random forest": train_random_forest(patches),
        "thresholds, by lookup table": lookup_table.take,
    }
    for name, function in functions.items():
        rates[name] = SIDE_PX**2 / _measure_seconds(partial(function, block[-1])) / 1e6
    return rates


def _report_inference(model_directory, block, labels):
    """Print the throughput of plyscope and its peers, and return the peers' in Mvox/s."""
    peaks = _measure_peak_operations()
    print("peak G operations/s:", {str(dtype): round(peak / 1e9) for dtype, peak in peaks.items()})
    model, volume = ct.load_model(model_directory), np.concatenate([block, block[::-1]] * 5)
    network = model.manifest.build_network()
    network.load_state_dict(load_bundle(model_directory, CtManifest)[1])
    with FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(1, 1, 64, 64))
    operations_per_voxel = counter.get_total_flops() / 64**2

    def segment_volume():
        deque(Segmenter(create_scan_from_array(volume), model, ct.SegmentConfig()), maxlen=0)

    rate = volume.size / _measure_seconds(segment_volume) / 1e6
    print(f"plyscope, from voxels in memory to labels, calibration included: {rate:.1f} Mvox/s")
    print(f"  {operations_per_voxel:.0f} operations per voxel")
    if torch.int8 in peaks:
        print(f"  {rate * 1e6 * operations_per_voxel / peaks[torch.int8]:.0%} of the int8 peak")
    peer_rates = _measure_peers(block, labels, _optimize_for_inference(network))
    for name, peer_rate in peer_rates.items():
        print(f"  {name}: {peer_rate:.3g} Mvox/s; plyscope is {rate / peer_rate:.3g} times as fast")
    return peer_rates


def _report_particle_analysis(labels):
    def run_plyscope():
        finder = ParticleFinder(labels.shape, (1.0, 1.0, 1.0))
        for slice_labels in labels:
            finder.add_slice(slice_labels)
        finder.compute_result()

    def run_cc3d():
        cc3d.statistics(cc3d.connected_components(labels))

    def run_scikit_image():
        measure.regionprops_table(measure.label(labels), properties=("area", "centroid", "bbox"))

    functions = {
        "plyscope, with surfaces and axes": run_plyscope,
        "cc3d, volume, centroid and box only": run_cc3d,
        "scikit-image, volume, centroid and box only": run_scikit_image,
    }
    for name, function in functions.items():
        print(f"particles, {name}: {labels.size / _measure_seconds(function) / 1e6:.0f} Mvox/s")


def _report_commands(model_directory, block, peer_rates, *, include_long_scan):
    uncropped_block, _ = generate_coupon(0.056, 0.18, 902, block.shape, air_margin_px=40)
    porous_block, _ = generate_coupon(0.26, 0.19, 903, (10, SIDE_PX, SIDE_PX), air_margin_px=40)
    noisy_block = (block + np.random.default_rng(0).normal(0, 40, block.shape)).clip(0, 255).astype("u1")
    cases = {
        "cropped": (block, SLICE_COUNT),
        "in air": (uncropped_block, SLICE_COUNT),
        "very noisy": (noisy_block, SLICE_COUNT // 5),
        "very porous": (porous_block, SLICE_COUNT // 5),
        "large slices": (np.pad(block[:5], ((0, 0), (0, 1300), (0, 1300)), "symmetric"), SLICE_COUNT // 40),
        "small slices": (block[:, :64, :64], 5 * SLICE_COUNT),
        "one slice": (block, 1),
    }
    if include_long_scan:
        cases["ten times the slices"] = block, 10 * SLICE_COUNT
    with tempfile.TemporaryDirectory() as directory:
        _measure_command(uncropped_block, 2, model_directory, Path(directory))  # fills numba's cache
        for name, (case_block, slice_count) in cases.items():
            seconds, peak_gb = _measure_command(case_block, slice_count, model_directory, Path(directory))
            shape = (slice_count, *case_block.shape[1:])
            print(f"ct segment, {name}, {shape}: {seconds:.1f} s, {peak_gb:.2f} GB")
            for peer_name, peer_rate in peer_rates.items():
                if slice_count == SLICE_COUNT and peer_name.startswith("paper"):
                    peer_seconds = SLICE_COUNT * SIDE_PX**2 / 1e6 / peer_rate
                    print(f"  {peer_seconds / seconds:.0f} times as fast as the {peer_name} (extrapolated)")


def main():
    """Print all measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--scale", action="store_true")
    args = parser.parse_args()
    block, labels = generate_coupon(0.056, 0.18, 901, (BLOCK_SLICE_COUNT, SIDE_PX, SIDE_PX), air_margin_px=0)
    peer_rates = _report_inference(args.model, block, labels)
    _report_particle_analysis(labels)
    _report_commands(args.model, block, peer_rates, include_long_scan=args.scale)


if __name__ == "__main__":
    main()
