"""Overlays that compare predicted labels with an annotation."""

import numpy as np

from plyscope.core.reporting.charts import COLORS
from plyscope.ct.reporting.images import colorize_labels, encode_image
from plyscope.ct.types import OUTSIDE_LABEL, Labels

ERROR_COLORS = {"true positive": "#ffffff50", "false positive": COLORS[1], "false negative": COLORS[5]}


def render_error_overlay(true_labels: Labels, predicted_labels: Labels, label: int) -> str:
    """Render the true positives, false positives and false negatives of one phase in `ERROR_COLORS`.

    Parameters
    ----------
    true_labels
        The (rows, columns) annotation. Pixels with `OUTSIDE_LABEL` are unlabelled, and stay transparent.
    predicted_labels
        The prediction, in the same shape.
    label
        The phase to compare.

    Returns
    -------
    str
        A PNG image as a ``data:`` URI.
    """
    is_true = true_labels == label
    is_predicted = (predicted_labels == label) & (true_labels != OUTSIDE_LABEL)
    categories = np.select([is_true & is_predicted, is_predicted, is_true], [1, 2, 3]).astype(np.uint8)
    return encode_image(colorize_labels(categories, dict(enumerate(ERROR_COLORS.values(), 1))))
