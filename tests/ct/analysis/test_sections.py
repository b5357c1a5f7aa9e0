import numpy as np

from plyscope.ct.analysis.sections import SectionAccumulator


def test_sections_equal_strided_slices_of_the_volume():
    volume = np.random.default_rng(0).integers(0, 1000, (12, 5, 900), np.uint16)
    labels = (volume % 3).astype(np.uint8)
    accumulator = SectionAccumulator(volume.shape)
    for label_slice, image in zip(labels, volume, strict=True):
        accumulator.add_slice(label_slice, image)
    sections = accumulator.compute_result()
    z, y, x = sections.indices
    assert (len(z), len(y), len(x)) == (9, 5, 9)
    for actual, source in ((sections.images, volume), (sections.labels, labels)):
        np.testing.assert_array_equal(actual[0], source[z, :, ::2])
        np.testing.assert_array_equal(actual[1], source[:, y, ::2].transpose(1, 0, 2))
        np.testing.assert_array_equal(actual[2], source[:, :, x].transpose(2, 0, 1))
