"""The Bento's entry point. Its settings come from PLYSCOPE_* variables, as listed in docs/serving.md."""

import os
from importlib.metadata import version
from pathlib import Path

import bentoml

from plyscope.service.bento import build_service
from plyscope.service.config import read_config

SERVING_DIRECTORY = Path(__file__).resolve().parent

# The models that prepare.sh copied into the Bento, or else those of the checkout.
models_directory = SERVING_DIRECTORY / "models"
if not models_directory.exists():
    models_directory = SERVING_DIRECTORY.parent / "models"
os.environ.setdefault("PLYSCOPE_MODELS_DIR", str(models_directory))
# BentoML runs a Bento inside its store, where deleting the Bento would delete the results.
os.environ.setdefault("PLYSCOPE_JOBS_DIR", str(Path.home() / "plyscope-jobs"))

service = build_service(read_config({}))
service.image = (
    bentoml.images.Image(lock_python_packages=False)
    .python_packages(f"./wheels/plyscope-{version('plyscope')}-py3-none-any.whl[serve]")
    .build_include("wheels")
)
