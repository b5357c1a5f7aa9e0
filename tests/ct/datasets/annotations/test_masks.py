import numpy as np

from plyscope.ct.datasets.annotations.masks import read_label_mask
from plyscope.ct.phases import Phases


def test_read_label_mask_reads_real_pixel_annotation_tool_files(real_data):
    directory = real_data / "ct/formats/pixelannotationtool"
    phases = Phases.from_mask_values({"background": 7, "tree": 21})
    watershed = read_label_mask(directory / "road1_watershed_mask.png", phases)
    assert (watershed[0] == 255).all() and set(np.unique(watershed[1:-1, 1:-1])) == {0, 1}
    strokes = read_label_mask(directory / "road1_mask.png", phases)
    assert set(np.unique(strokes)) == {0, 1, 255} and (strokes == 255).mean() > 0.5
