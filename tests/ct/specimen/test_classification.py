import numpy as np
import pytest
from scipy import ndimage

from plyscope.ct.config import SegmentConfig
from plyscope.ct.io.registry import open_scan
from plyscope.ct.specimen.detection import detect_specimen

SETTINGS = [{}, {"pieces": 2}, {"holes": 1}, {"design_cavities": "30um"}, {"holes": 2, "box": ":,3:,:30"}]


@pytest.mark.parametrize("seed", range(40))
def test_any_random_body_keeps_its_material_or_reports_it(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.choice([1, 2, 9, 40]), *rng.integers(32, 130, 2))
    field = ndimage.gaussian_filter(rng.standard_normal(shape), rng.uniform(1, 20, 3))
    body = field > np.quantile(field, rng.uniform(0.05, 0.9))
    volume = ndimage.gaussian_filter(body * 1.0, 0.6) + rng.normal(0, 0.04, shape)
    config = SegmentConfig(voxel_size="1um", **SETTINGS[seed % len(SETTINGS)])
    scan = open_scan(volume, config)
    specimen = detect_specimen(scan, config)
    masks = [specimen.get_mask(z, image) for z, image in enumerate(scan)]
    mask = np.array([np.ones(shape[1:], bool) if item is None else item for item in masks])
    core = ndimage.binary_erosion(body, iterations=3, border_value=1)
    if config.box:
        core[:, :3] = core[:, :, 30:] = False
    reported_percent = sum(finding.max_underestimate_percent for finding in specimen.findings)
    assert 100 * (core & ~mask).sum() / body.sum() <= reported_percent + 0.1
