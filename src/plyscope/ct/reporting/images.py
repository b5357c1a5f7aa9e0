"""Conversion of intensities and labels to the images in reports."""

import io

import numpy as np
from PIL import Image, ImageColor

from plyscope.core.reporting.charts import COLORS
from plyscope.core.reporting.html import encode_data_uri
from plyscope.ct.types import Array, Labels

_PHASE_COLORS = COLORS[:-2]  # yellow would be mistaken for the specimen outline, and black for a void


def get_phase_color(label: int) -> str:
    """Return the color of a phase in overlays and charts.

    Parameters
    ----------
    label
        The phase's label, from 1.

    Returns
    -------
    str
        The color as ``#rrggbb``. The colors repeat after six phases.
    """
    return _PHASE_COLORS[(label - 1) % len(_PHASE_COLORS)]


def encode_image(image: Image.Image) -> str:
    """Encode an image for embedding in a report.

    Parameters
    ----------
    image
        An overlay with a palette, which becomes a lossless PNG. Any other becomes a JPEG, to save space.

    Returns
    -------
    str
        A ``data:`` URI.
    """
    buffer, image_format = io.BytesIO(), "png" if image.mode == "P" else "jpeg"
    image.save(buffer, image_format, quality=80)
    return encode_data_uri(buffer.getvalue(), f"image/{image_format}")


def convert_to_8_bit(image: Array, low: float, high: float) -> Image.Image:
    """Map an intensity window linearly to an 8-bit grayscale image.

    Parameters
    ----------
    image
        (rows, columns) intensities.
    low, high
        The intensities that become 0 and 255. Values beyond them are clipped.

    Returns
    -------
    PIL.Image.Image
        The image, in mode ``L``.

    Examples
    --------
    >>> np.array(convert_to_8_bit(np.array([[-5, 2, 20]]), 0, 10)).tolist()
    [[0, 51, 255]]
    """
    scaled = (image - np.float64(low)) * (255 / (high - low or 1))
    return Image.fromarray(np.clip(scaled + 0.5, 0, 255).astype(np.uint8))


def colorize_labels(labels: Labels, colors: dict[int, str]) -> Image.Image:
    """Convert labels to a palette image for use as an overlay.

    Parameters
    ----------
    labels
        (rows, columns) labels.
    colors
        The color of each label, as ``#rrggbb`` or ``#rrggbbaa``. Other labels are transparent.

    Returns
    -------
    PIL.Image.Image
        The image, in mode ``P``.
    """
    palette = np.zeros((256, 4), np.uint8)
    for label, color in colors.items():
        palette[label] = ImageColor.getcolor(color, "RGBA")
    image = Image.fromarray(labels)
    image.putpalette(palette.tobytes(), "RGBA")
    return image
