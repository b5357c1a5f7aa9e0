"""Measure the default domain-shift test, which plyscope.ct.intensity.default_domain_shift stores.

    python benchmarks/ct_domain_shift.py REAL_DATA WORK_DIRECTORY

Each variance is the mean over the training samples of four materials. The threshold is the conformal quantile
of all their control samples. Correlations differ between materials, so the covariance is diagonal.
"""

import argparse

import numpy as np
from ct_materials import MATERIALS, add_directory_arguments, prepare_material

from plyscope.ct.datasets.loading import load_dataset
from plyscope.ct.intensity.default_domain_shift import DEFAULT_FALSE_POSITIVE_RATE
from plyscope.ct.intensity.domain_shift import DomainShiftTest
from plyscope.ct.training.domain_shift_fitting import sample_deviations
from plyscope.ct.training.preparation import prepare_dataset


def main():
    """Print the constants, and the fraction of each material's control samples that they flag."""
    parser = argparse.ArgumentParser(description=__doc__)
    add_directory_arguments(parser)
    args, variances, held_out = parser.parse_args(), [], {}
    for name in MATERIALS:
        dataset_directory, model = prepare_material(name, args.real_data, args.work_directory)
        training, held_out[name] = sample_deviations(model, prepare_dataset(load_dataset(dataset_directory)))
        variances.append(np.square(training).mean(axis=0))
    variance = np.mean(variances, axis=0)
    test = DomainShiftTest.calibrate(
        np.diag(variance), np.concatenate(list(held_out.values())), DEFAULT_FALSE_POSITIVE_RATE
    )
    print(f"_STANDARD_DEVIATIONS = {np.sqrt(variance).round(3).tolist()}\n_THRESHOLD = {test.threshold:.2f}")
    for name, deviations in held_out.items():
        print(f"{name}: {sum(map(test.is_shifted, deviations))} of {len(deviations)} samples are flagged")


if __name__ == "__main__":
    main()
