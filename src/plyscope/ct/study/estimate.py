"""An estimate of a study's duration, from a few timed steps of each architecture on the workers."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from plyscope.core.schema import Record
from plyscope.ct.config import TrainConfig
from plyscope.ct.inference.predictor import choose_tiling
from plyscope.ct.study.data import StudyData
from plyscope.ct.study.grid import Trial
from plyscope.ct.study.trial import (
    ControlLoss,
    build_optimizer,
    build_seeded_network,
    compute_loss,
    make_batch,
)
from plyscope.ct.training.trainer import train_network

# The paper's best trials reached their minimum loss near epoch 55, and early stopping adds 30 epochs.
TYPICAL_EPOCH_COUNT = 90
_TIMED_STEP_COUNT = 3
_TIMED_RECIPE_STEP_COUNT = 5
_SCORING_PASS_COUNT = 6  # intensity calibration runs the network on each patch several times
_CALIBRATION_SECONDS_PER_PIXEL = 2e-7  # per pass and excluding the network, on a current CPU


@dataclass(frozen=True)
class StepTimings:
    """The measured speed of one architecture.

    Attributes
    ----------
    step_seconds
        The duration of one training step.
    control_loss_seconds
        The duration of one evaluation of the control loss.
    scoring_seconds
        The duration of scoring one model on the regions and the scan.
    """

    step_seconds: float
    control_loss_seconds: float
    scoring_seconds: float

    def estimate_training_seconds(self, trial: Trial, max_epochs: int) -> float:
        """Estimate the duration of a trial.

        Parameters
        ----------
        trial
            A trial of this architecture.
        max_epochs
            The epoch at which early stopping is assumed to end the trial.

        Returns
        -------
        float
            The duration in seconds.
        """
        if trial.steps:
            return trial.steps * self.step_seconds
        epoch_seconds = trial.set_size * self.step_seconds + self.control_loss_seconds
        return min(trial.epochs, max_epochs) * epoch_seconds


class DurationEstimate(Record):
    """The remaining wall-clock time of a study, as `ct study --estimate` prints it.

    `likely_seconds` assumes that trials stop after `TYPICAL_EPOCH_COUNT` epochs, and `max_seconds` that
    none stops early.
    """

    trial_count: int = Field(alias="trials")
    finished_count: int = Field(alias="finished")
    worker_count: int = Field(alias="workers")
    likely_seconds: float
    max_seconds: float = Field(alias="most_seconds")

    def __str__(self) -> str:
        likely, maximum = map(format_duration, (self.likely_seconds, self.max_seconds))
        finished = f" ({self.finished_count} already finished)" if self.finished_count else ""
        upper_bound = f", or {maximum} if no trial stops early" if maximum != likely else ""
        return (
            f"{self.trial_count - self.finished_count} trial(s) to run{finished}, "
            f"{self.worker_count} at a time: about {likely}{upper_bound}."
        )


def format_duration(seconds: float) -> str:
    """Format an approximate duration in the largest unit of which it has at least two.

    Parameters
    ----------
    seconds
        The duration.

    Returns
    -------
    str
        The rounded duration, at least 10 seconds.

    Examples
    --------
    >>> format_duration(1), format_duration(87), format_duration(5400)
    ('10 seconds', '90 seconds', '90 minutes')
    """
    for unit, unit_seconds in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{max(round(seconds, -1), 10):.0f} seconds"


def _time_call(function: Callable[[], object]) -> float:
    """Return the duration in seconds of a call to `function`, after one warm-up call."""
    function()
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_step_timings(data: StudyData, trial: Trial) -> StepTimings:
    """Time a few training steps and forward passes on this process's device.

    Parameters
    ----------
    data
        The study's data.
    trial
        The trial whose network to time.

    Returns
    -------
    StepTimings
        The timings, extrapolated to the whole control set, the regions and the scan.
    """
    training_set = data.training_sets[trial.set_size]
    network = build_seeded_network(trial, len(data.dataset.phases))
    optimizer, batch = build_optimizer(network, trial), make_batch(training_set.train[:1])

    def run_steps() -> float:
        for _ in range(_TIMED_STEP_COUNT):
            optimizer.zero_grad()
            (loss := compute_loss(network, batch)).backward()
            optimizer.step()
        return loss.item()  # synchronizes with a GPU

    if trial.steps:
        subset = replace(training_set, train=training_set.train[:4], control=training_set.control[:1])
        config = TrainConfig(steps=_TIMED_RECIPE_STEP_COUNT)
        step_seconds = min(train_network(subset, config)[1].seconds for _ in range(2)) / config.steps
    else:
        step_seconds = _time_call(run_steps) / _TIMED_STEP_COUNT

    sample = training_set.control[:4]
    control_loss, sample_pixel_count = ControlLoss(sample), sum(patch.image.size for patch in sample)
    seconds_per_pixel = _time_call(lambda: control_loss(network.eval())) / sample_pixel_count

    scored_patches = training_set.dataset.control + data.region_patches
    scored_pixel_count = float(_SCORING_PASS_COUNT * sum(patch.image.size for patch in scored_patches))
    calibration_seconds = scored_pixel_count * _CALIBRATION_SECONDS_PER_PIXEL
    if data.scan:
        tiling = choose_tiling(network, batch[0].shape[-1])
        overlap_factor = (1 + 2 * tiling.margin / tiling.size) ** 2
        scored_pixel_count += overlap_factor * data.scan.shape[0] * data.scan.shape[1] * data.scan.shape[2]
    return StepTimings(
        step_seconds=step_seconds,
        control_loss_seconds=seconds_per_pixel * sum(patch.image.size for patch in training_set.control),
        scoring_seconds=seconds_per_pixel * scored_pixel_count + calibration_seconds,
    )


def estimate_study_duration(
    pending_trials: Sequence[Trial], trial_count: int, timings: Mapping[str, StepTimings], worker_count: int
) -> DurationEstimate:
    """Estimate the wall-clock time to train the pending trials and score one model per group.

    Parameters
    ----------
    pending_trials
        The trials that have no cached result.
    trial_count
        The number of all trials, including the finished ones.
    timings
        The timings by architecture. One that is missing failed to run, and is assumed to take no time.
    worker_count
        The number of concurrent trials.

    Returns
    -------
    DurationEstimate
        The estimate.
    """
    timed = [
        (trial, timings[trial.architecture]) for trial in pending_trials if trial.architecture in timings
    ]
    scoring_seconds = list({trial.group: timing.scoring_seconds for trial, timing in timed}.values())

    def estimate_seconds(max_epochs: int) -> float:
        training_seconds = [timing.estimate_training_seconds(trial, max_epochs) for trial, timing in timed]
        # Each of the two stages takes at least as long as its longest task.
        return sum(max([sum(tasks) / worker_count, *tasks]) for tasks in (training_seconds, scoring_seconds))

    return DurationEstimate(
        trial_count=trial_count,
        finished_count=trial_count - len(pending_trials),
        worker_count=worker_count,
        likely_seconds=estimate_seconds(TYPICAL_EPOCH_COUNT),
        max_seconds=estimate_seconds(max((trial.epochs for trial in pending_trials), default=0)),
    )
