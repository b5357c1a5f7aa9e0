"""Measure the speed of the automaton, of prediction and of a training step, on synthetic profiles.

    python benchmarks/tape_speed.py MODEL

MODEL is a bundle trained on the sample. The training step is compared with the authors' SVD layer, if that
is installed: `uv pip install --no-deps rr-layer`.
"""

import contextlib
import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.tape.config import DatasetConfig
from plyscope.tape.datasets.loading import load_dataset
from plyscope.tape.networks import ARCHITECTURES
from plyscope.tape.networks.base import NetworkShape
from plyscope.tape.networks.svd import truncate_rank
from plyscope.tape.simulation.automaton import simulate_dic_curves, simulate_raw_curves
from plyscope.tape.simulation.simulator import simulate_profiles
from plyscope.tape.synthetic.sample import write_sample

SPACING_UM = 3
CELL_HEIGHT_UM = 0.1
RANK = 5


def measure_median_ms(*functions, repeat_count=5, clock=time.perf_counter):
    """Return the median duration of each function. The calls are interleaved, after one warm-up call."""
    durations_ms = [[] for _ in functions]
    for _ in range(repeat_count + 1):
        for function, samples in zip(functions, durations_ms, strict=True):
            start_time = clock()
            function()
            samples.append(1000 * (clock() - start_time))
    return [round(statistics.median(samples[1:]), 3) for samples in durations_ms]


def simulate_reference(heights):
    """Apply the automaton's rule one cell at a time, with NumPy finding the nearest free column."""
    cell_counts = np.round((heights - heights.min()) / CELL_HEIGHT_UM).astype(int)
    plate_height = cell_counts.max()
    curve = [np.mean(cell_counts == plate_height)]
    while (plate_height - 1) * len(cell_counts) >= cell_counts.sum():
        plate_height -= 1
        for column in np.flatnonzero(cell_counts > plate_height):
            free_columns = np.flatnonzero(cell_counts < plate_height)
            cell_counts[free_columns[np.abs(free_columns - column).argmin()]] += 1
            cell_counts[column] -= 1
        curve.append(np.mean(cell_counts == plate_height))
    return [*curve, 1.0]


def benchmark_automaton(roughness_um):
    """Time the automaton on filtered profiles of shape (1011, 1000)."""
    simulate_on_one_core = partial(simulate_dic_curves, cell_height_um=CELL_HEIGHT_UM)
    simulate_on_all_cores = partial(simulate_profiles, spacing_um=SPACING_UM, cell_height_um=CELL_HEIGHT_UM)
    subset = roughness_um[::50]
    raw_curves = simulate_raw_curves(subset, CELL_HEIGHT_UM)
    assert [simulate_reference(line) for line in subset] == [curve.tolist() for curve in raw_curves]
    reference_ms, automaton_ms = measure_median_ms(
        lambda: list(map(simulate_reference, subset)), lambda: simulate_on_one_core(subset), repeat_count=3
    )
    results = {
        "literal_ms_per_profile": reference_ms / len(subset),
        "speed_up_on_one_core": reference_ms / automaton_ms,
        "1011_profiles_ms": measure_median_ms(lambda: simulate_on_all_cores(roughness_um))[0],
    }
    tiled = np.tile(roughness_um, (10, 1))
    results["10110_profiles_ms_one_core_and_all"] = measure_median_ms(
        lambda: [simulate_on_one_core(block) for block in np.array_split(tiled, 50)],
        lambda: simulate_on_all_cores(tiled),
        repeat_count=3,
    )
    for point_count in (1_000, 10_000, 100_000, 1_000_000):
        simulate_lines = partial(simulate_on_one_core, roughness_um[:1000].reshape(-1, point_count))
        results[f"million_points_as_lines_of_{point_count}_ms"] = measure_median_ms(simulate_lines)[0]
    with_spike = roughness_um[:100].reshape(1, -1) + 1000 * (np.arange(100_000) == 50_000)
    results["100000_points_with_1mm_spike_ms"] = measure_median_ms(lambda: simulate_on_one_core(with_spike))[
        0
    ]

    def simulate_with_wrong_unit():
        with contextlib.suppress(InputError):
            tape.contact(tape.make_profiles(1000 * roughness_um, SPACING_UM))

    return results | {"wrong_unit_rejected_ms": measure_median_ms(simulate_with_wrong_unit)[0]}


def benchmark_prediction(model_directory, heights_um, temporary_directory):
    """Time `tape.predict` and the command, on unfiltered profiles of shape (1011, 1000)."""
    model = tape.load_model(model_directory)

    def predict_json(lines):
        return tape.predict(model, tape.make_profiles(lines, SPACING_UM)).model_dump_json()

    results = {
        "one_profile_ms": measure_median_ms(lambda: predict_json(heights_um[:1]), repeat_count=300)[0],
        "1000_profiles_ms": measure_median_ms(lambda: predict_json(heights_um[:1000]))[0],
    }
    columns = np.tile(heights_um, (10, 1))[:10_000].T
    noise = np.random.default_rng(0).normal(0, 0.05, columns.shape)
    table_path = temporary_directory / "profiles.csv"
    table = np.column_stack([SPACING_UM * np.arange(1000), columns + noise])
    np.savetxt(table_path, table, "%.3f", ",", header="Units: um")
    command = [sys.executable, "-m", "plyscope", "tape", "predict", table_path, "-m", model_directory]
    for output_kind, flags in (("json", ["--json"]), ("report", ["-o", temporary_directory / "output"])):
        start_time = time.perf_counter()
        subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        results[f"10000_profiles_command_to_{output_kind}_s"] = round(time.perf_counter() - start_time, 2)
    return results


class ReferenceBottleneck(torch.nn.Module):
    """The authors' SVD layer, with the interface of plyscope's bottleneck."""

    def __init__(self, rank):
        from RR_layer import RRLayer

        super().__init__()
        self.layer = RRLayer(rank)

    def forward(self, latents):
        return self.layer(latents), None


def build_training_step(architecture, input_size, target_size, batch_size, use_reference_layer):
    """Return a function that runs one optimizer step on a fixed random batch."""
    torch.manual_seed(0)
    shape = NetworkShape(inputs=input_size, classes=12, steps=352, rank=RANK, size="paper")
    network = ARCHITECTURES[architecture].build_network(shape)
    if use_reference_layer:
        network.bottleneck = ReferenceBottleneck(RANK)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, fused=True)
    inputs = torch.randn(batch_size, input_size)
    labels, targets = torch.randint(12, (batch_size,)), torch.rand(batch_size, target_size)

    def run_step():
        optimizer.zero_grad()
        network.compute_loss(inputs, labels, targets).backward()
        optimizer.step()

    return run_step


def run_layer_pass(layer, latents):
    """Run the forward and backward pass of one layer."""
    layer(latents).square().sum().backward()


def benchmark_training_steps():
    """Return [plyscope, rr-layer] in ms of CPU time on one thread, which is least affected by other load."""
    torch.set_num_threads(1)
    results = {}
    for architecture, input_size, target_size, batch_size, repeat_count in (
        ("rrae", 1000, 352, 64, 60),
        ("rrae", 1000, 352, 911, 20),
        ("rrae-invariant", 61, 26, 128, 300),
    ):
        steps = [
            build_training_step(architecture, input_size, target_size, batch_size, use_reference_layer)
            for use_reference_layer in (False, True)
        ]
        results[f"{architecture}_batch_{batch_size}"] = measure_median_ms(
            *steps, repeat_count=repeat_count, clock=time.process_time
        )
    for batch_size in (64, 911):
        latents = torch.randn(batch_size, 200, requires_grad=True)
        layers = (lambda values: truncate_rank(values, RANK)), ReferenceBottleneck(RANK).layer
        passes = [partial(run_layer_pass, layer, latents) for layer in layers]
        results[f"layer_alone_batch_{batch_size}"] = measure_median_ms(
            *passes, repeat_count=30, clock=time.process_time
        )
    return results


def main():
    """Run all benchmarks, and print the results as JSON."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_sample(directory / "sample", seed=7)
        windows = load_dataset(directory / "sample", DatasetConfig()).windows
        results = {
            "automaton": benchmark_automaton(windows.roughness),
            "prediction": benchmark_prediction(sys.argv[1], windows.leveled, directory),
        }
    if importlib.util.find_spec("RR_layer"):
        results["training_step_ms"] = benchmark_training_steps()
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
