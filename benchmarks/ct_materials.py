"""The four materials of the calibration benchmarks, each with a model that never saw its test region."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from plyscope import ct
from plyscope.ct.synthetic.sample import write_sample

MATERIALS = ("sample", "sandstone", "weave", "cement")
CEMENT_THRESHOLD = 66  # the rule that stands in for annotations: a darker voxel is a void
CEMENT_TRAINING_SLICES = 64


def add_directory_arguments(parser):
    """Add the arguments `real_data` and `work_directory` to an `argparse.ArgumentParser`."""
    parser.add_argument("real_data", type=Path, help="the directory that PLYSCOPE_REAL_DATA names")
    parser.add_argument("work_directory", type=Path, help="keeps the datasets and the models between runs")


def prepare_material(name, real_data, work_directory):
    """Write a material's dataset and train its model, unless they exist.

    Parameters
    ----------
    name
        One of `MATERIALS`.
    real_data
        The directory of the public scans.
    work_directory
        The directory for ``datasets/NAME`` and ``models/NAME``.

    Returns
    -------
    dataset_directory : pathlib.Path
        The dataset.
    model : plyscope.ct.Model
        The model.
    """
    dataset_directory, model_directory = (work_directory / kind / name for kind in ("datasets", "models"))
    if not dataset_directory.exists():
        if name == "sample":
            write_sample(dataset_directory)
        elif name == "cement":
            _write_cement_dataset(real_data / "ct/scans/cement.tif", dataset_directory / "train")
        else:
            shutil.copytree(real_data / "ct" / name, dataset_directory, ignore=shutil.ignore_patterns("test"))
    if not model_directory.exists():
        ct.train(dataset_directory, model_directory)
    return dataset_directory, load_unmarked_model(model_directory)


def load_unmarked_model(directory):
    """Load the model in `directory` without its synthetic mark, so that bare arrays get intervals."""
    model = ct.load_model(directory)
    return replace(model, manifest=model.manifest.model_copy(update={"synthetic": False}))


def _write_cement_dataset(scan_path, split_directory):
    for subdirectory in ("images", "masks"):
        (split_directory / subdirectory).mkdir(parents=True)
    for z, image in enumerate(tifffile.imread(scan_path)[:CEMENT_TRAINING_SLICES]):
        Image.fromarray(image).save(split_directory / f"images/z{z:04d}.png")
        mask = (image < CEMENT_THRESHOLD) * np.uint8(255)
        Image.fromarray(mask).save(split_directory / f"masks/z{z:04d}.png")
