"""The trials of a study, from the Cartesian product of its settings."""

import re
from collections.abc import Iterable
from itertools import product
from typing import Literal

from plyscope.core.errors import make_unknown_name_error
from plyscope.core.io.hashing import hash_json
from plyscope.core.schema import Config
from plyscope.ct.config import TrainConfig
from plyscope.ct.networks import ARCHITECTURES
from plyscope.ct.study.config import COMPACT_ARCHITECTURE, StudyConfig

_GRID_AXES = ("set_size", "batch_norm", "optimizer", "learning_rate", "factor")


class Trial(Config):
    """The settings of one training run.

    A trial with `steps` uses the training recipe of `ct train`. Any other uses the paper's protocol, with
    `optimizer`, `learning_rate`, the plateau `factor` and at most `epochs` epochs.

    Examples
    --------
    >>> trial = Trial(
    ...     architecture="deeplab-xception-os8", set_size=25, study_seed=0,
    ...     optimizer="adam", learning_rate=0.01, factor=0.5,
    ... )
    >>> trial.name, trial.group
    ('deeplab-xception-os8-ts25-bn-adam-lr0.01-f0.5', 'deeplab-xception-ts25')
    """

    architecture: str
    set_size: int
    study_seed: int
    width: float = 1.0
    batch_norm: bool = True
    optimizer: Literal["adam", "sgd"] | None = None
    learning_rate: float = 0.0
    factor: float = 0.0
    epochs: int = 0
    steps: int | None = None

    @property
    def family(self) -> str:
        """The architecture's name without its output stride."""
        return get_architecture_family(self.architecture)

    @property
    def group(self) -> str:
        """The family and the set size. The study keeps one model per group, from its best trial."""
        return f"{self.family}-ts{self.set_size}"

    @property
    def name(self) -> str:
        """The identifier of the trial within its study."""
        name = f"{self.architecture}-ts{self.set_size}"
        if self.steps:
            return name
        normalization = "bn" if self.batch_norm else "nobn"
        return f"{name}-{normalization}-{self.optimizer}-lr{self.learning_rate}-f{self.factor}"

    @property
    def seed(self) -> int:
        """The random seed. It is independent of `epochs`, so a shorter run is a prefix of a longer one."""
        return int(hash_json([self.study_seed, self.name])[:8], 16)

    def get_settings(self) -> dict[str, object]:
        """Return the settings that apply to this kind of trial, for tables and logs."""
        unused_fields = {"optimizer", "learning_rate", "factor", "epochs"} if self.steps else {"steps"}
        stride = self.architecture.removeprefix(self.family).removeprefix("-os")
        settings = self.model_dump(exclude={"study_seed", *unused_fields}) | {"seed": self.seed}
        return settings | ({"output_stride": int(stride)} if stride else {})


def get_architecture_family(architecture: str) -> str:
    """Remove the output stride from an architecture's name.

    Parameters
    ----------
    architecture
        A registered name, such as ``deeplab-resnet18-os8``.

    Returns
    -------
    str
        The name without the stride suffix, such as ``deeplab-resnet18``.
    """
    return re.sub(r"-os\d+$", "", architecture)


def resolve_architectures(names: Iterable[str], output_strides: Iterable[int] = (8, 16)) -> list[str]:
    """Expand architecture and family names to registered architectures.

    Parameters
    ----------
    names
        Registered names, or DeepLab names without an output stride.
    output_strides
        The strides to which a DeepLab name without one expands.

    Returns
    -------
    list
        The registered names in order, without duplicates.

    Raises
    ------
    InputError
        If a name is unknown.

    Examples
    --------
    >>> resolve_architectures(["unet", "deeplab-resnet18"])
    ['unet', 'deeplab-resnet18-os8', 'deeplab-resnet18-os16']
    """
    architectures = []
    for name in names:
        variants = [name] if name in ARCHITECTURES else [f"{name}-os{stride}" for stride in output_strides]
        if not set(variants) <= set(ARCHITECTURES):
            families = dict.fromkeys(map(get_architecture_family, ARCHITECTURES))
            raise make_unknown_name_error("architecture", name, families)
        architectures += variants
    return list(dict.fromkeys(architectures))


def build_grid_trials(config: StudyConfig) -> list[Trial]:
    """Build one trial of the paper's protocol for each combination of settings.

    Parameters
    ----------
    config
        The study's settings.

    Returns
    -------
    list
        The trials of all architectures except the compact U-Net.

    Raises
    ------
    InputError
        If an architecture is unknown.
    """
    common_settings = {"study_seed": config.seed, "width": config.width, "epochs": config.epochs}
    return [
        Trial.model_validate(
            {"architecture": architecture, **dict(zip(_GRID_AXES, values, strict=True)), **common_settings}
        )
        for architecture in resolve_architectures(config.arch, config.output_stride)
        if architecture != COMPACT_ARCHITECTURE
        for values in product(*(dict.fromkeys(getattr(config, axis)) for axis in _GRID_AXES))
    ]


def build_compact_trials(config: StudyConfig) -> list[Trial]:
    """Build the trials of the compact U-Net, which uses the recipe of `ct train` instead of the grid.

    Parameters
    ----------
    config
        The study's settings.

    Returns
    -------
    list
        One trial per training set, or none if `config.arch` omits the compact U-Net.
    """
    if COMPACT_ARCHITECTURE not in config.arch:
        return []
    steps = config.compact_steps or TrainConfig().steps
    return [
        Trial(architecture=COMPACT_ARCHITECTURE, set_size=size, study_seed=config.seed, steps=steps)
        for size in dict.fromkeys(config.set_size)
    ]
