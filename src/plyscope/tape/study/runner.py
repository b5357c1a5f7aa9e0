"""The `tape study` workflow: all models and baselines, under the random split and the specimen split."""

import shutil
import tempfile
from pathlib import Path

from plyscope.core.io.atomic import create_directory_atomically, require_unused_path
from plyscope.core.io.csv_writer import write_csv
from plyscope.tape.config import DatasetConfig, StudyConfig
from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.datasets.loading import load_dataset
from plyscope.tape.datasets.splitting import split_dataset
from plyscope.tape.study.baselines import score_baselines
from plyscope.tape.study.convergence import measure_convergence
from plyscope.tape.study.open_set import compute_detection_rates
from plyscope.tape.study.report import write_study_report
from plyscope.tape.study.results import SPLITS, StudyResult, TrialResult
from plyscope.tape.study.trials import run_trials
from plyscope.tape.synthetic.sample import write_sample

_CONVERGENCE_WINDOW_COUNT = 200


def run_study(
    dataset_directory: Path | None,
    output_directory: Path,
    config: StudyConfig,
    cache_directory: Path | None = None,
) -> StudyResult:
    """Run the study, and write study.json, leaderboard.csv and report.html.

    Parameters
    ----------
    dataset_directory
        The dataset, or None for the synthetic sample.
    output_directory
        The output path: absent, or an empty directory.
    config
        The study's settings.
    cache_directory
        The cache of finished trials, from which an interrupted study resumes. The default is a hidden
        sibling of `output_directory`, which is removed on success.

    Returns
    -------
    StudyResult
        The content of study.json.

    Raises
    ------
    InputError
        If `output_directory` exists, or the dataset is invalid.
    RuntimeError
        If a trial fails. No output is written.
    """
    require_unused_path(output_directory)
    dataset = load_dataset_or_sample(dataset_directory, config)
    default_cache_directory = output_directory.resolve().with_name(
        f".{output_directory.resolve().name}.trials"
    )
    trials = run_trials(dataset, config, cache_directory or default_cache_directory)
    test_labels: dict[str, list[int]] = {}
    for split in SPLITS:
        training_set, test_set = split_dataset(dataset, split, config.seed)
        test_labels[split] = test_set.labels.tolist()
        baselines = score_baselines(training_set, test_set, config.seed)
        trials += [TrialResult(model=name, split=split, scores=scores) for name, scores in baselines.items()]
    stride = max(1, len(dataset) // _CONVERGENCE_WINDOW_COUNT)
    result = StudyResult(
        settings=config,
        data_hash=dataset.hash,
        synthetic=dataset.is_synthetic,
        geometry=dataset.geometry,
        classes=dataset.classes,
        specimen_count=len(dataset.specimen_files),
        window_count=len(dataset),
        test_labels=test_labels,
        trials=trials,
        detection=compute_detection_rates(dataset, config.seed),
        convergence=measure_convergence(
            dataset.windows.roughness[::stride], dataset.geometry.contact.cell_height
        ),
    )
    _write_outputs(output_directory, result)
    if cache_directory is None:
        shutil.rmtree(default_cache_directory)
    return result


def load_dataset_or_sample(directory: Path | None, config: DatasetConfig) -> TapeDataset:
    """Load a dataset, or generate and load the synthetic sample.

    Parameters
    ----------
    directory
        The dataset directory, or None for the sample.
    config
        The settings for reading, filtering and windowing.

    Returns
    -------
    TapeDataset
        The dataset.
    """
    if directory is not None:
        return load_dataset(directory, config)
    with tempfile.TemporaryDirectory() as temporary_directory:
        sample_directory = Path(temporary_directory) / "sample"
        write_sample(sample_directory)
        return load_dataset(sample_directory, config)


def _write_outputs(output_directory: Path, result: StudyResult) -> None:
    leaderboard = result.build_leaderboard()
    header = list(dict.fromkeys(key for row in leaderboard for key in row))
    with create_directory_atomically(output_directory) as directory:
        (directory / "study.json").write_text(result.model_dump_json(), encoding="utf-8")
        write_csv(directory / "leaderboard.csv", header, (map(row.get, header) for row in leaderboard))
        write_study_report(directory / "report.html", result)
