from dataclasses import replace

from plyscope import ct
from plyscope.ct.datasets.loading import load_dataset
from plyscope.ct.findings import OUT_OF_DISTRIBUTION_CODE
from plyscope.ct.intensity.default_domain_shift import DEFAULT_DOMAIN_SHIFT_TEST
from plyscope.ct.io.registry import open_scan
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.synthetic.sample import generate_coupon
from plyscope.ct.synthetic.scanner import ScannerModel
from plyscope.ct.training.domain_shift_fitting import fit_domain_shift_test
from plyscope.ct.training.preparation import prepare_dataset


def test_fitted_test_accepts_tolerated_noise_and_flags_more(trained_ct, ct_sample):
    model = ct.load_model(trained_ct)
    test = fit_domain_shift_test(model, prepare_dataset(load_dataset(ct_sample)))
    assert test != DEFAULT_DOMAIN_SHIFT_TEST
    model = replace(model, manifest=model.manifest.model_copy(update={"domain_shift": test}))
    for noise_factor, is_shifted in [(0.7, False), (1.15, False), (1.7, True)]:
        scanner = ScannerModel(noise=noise_factor * ScannerModel().noise)
        scan = open_scan(generate_coupon(0.02, 0.02, 60, (6, 256, 256), 0, scanner)[0])
        codes = [finding.code for finding in Segmenter(scan, model, ct.SegmentConfig()).calibration.findings]
        assert (OUT_OF_DISTRIBUTION_CODE in codes) == is_shifted


def test_dataset_that_is_too_small_gets_the_default_test(trained_ct, tiny_ct_dataset):
    data = prepare_dataset(load_dataset(tiny_ct_dataset))
    assert fit_domain_shift_test(ct.load_model(trained_ct), data) == DEFAULT_DOMAIN_SHIFT_TEST
