import plyscope.core.errors

from .analysis.evaluation_result import Evaluation as Evaluation
from .analysis.result import BatchEntry as BatchEntry
from .analysis.result import ScanResult as ScanResult
from .analysis.result import load_result as load_result
from .bundle import Model as Model
from .bundle import load_model as load_model
from .config import MeasureConfig as MeasureConfig
from .config import ReadConfig as ReadConfig
from .config import SegmentConfig as SegmentConfig
from .config import SuggestConfig as SuggestConfig
from .config import TrainConfig as TrainConfig
from .config import VoxelConfig as VoxelConfig
from .study.config import RunnerConfig as RunnerConfig
from .study.config import SelectionConfig as SelectionConfig
from .study.config import StudyConfig as StudyConfig
from .study.config import StudyInputs as StudyInputs
from .workflows.evaluate import evaluate as evaluate
from .workflows.measure import measure as measure
from .workflows.segment import segment as segment
from .workflows.segment_batch import segment_many as segment_many
from .workflows.suggest import Suggestion as Suggestion
from .workflows.suggest import suggest as suggest
from .workflows.train import train as train

# lazy_loader accepts no `from` import from outside this package.
InputError = plyscope.core.errors.InputError
