"""Writers of the files that `dvc metrics` and `dvc plots` read."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from plyscope.core.io.atomic import write_file_atomically

if TYPE_CHECKING:
    from plyscope.core.ml.training_loop import TrainingHistory


def write_metrics(path: Path, metrics: Mapping[str, float | None]) -> None:
    """Write metrics as a JSON object, rounded to five decimals.

    Parameters
    ----------
    path
        The output file, which is replaced.
    metrics
        The values by name. Those that are None are omitted.
    """
    rounded = {name: round(value, 5) for name, value in metrics.items() if value is not None}
    write_file_atomically(path, json.dumps(rounded, indent=2) + "\n")


def write_curves(path: Path, history: TrainingHistory) -> None:
    """Write the loss curves as a JSON list with one object per epoch.

    Parameters
    ----------
    path
        The output file, which is replaced. Each object has the keys ``epoch`` (from 1), ``train_loss``
        and, if training had a control split, ``control_loss``.
    history
        The losses of a training run.
    """
    rows = [{"epoch": epoch, "train_loss": loss} for epoch, loss in enumerate(history.train_loss, 1)]
    for row, loss in zip(rows, history.control_loss, strict=False):
        row["control_loss"] = loss
    write_file_atomically(path, json.dumps(rows) + "\n")
