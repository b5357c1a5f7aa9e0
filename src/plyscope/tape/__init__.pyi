import plyscope.core.errors

from .bundle import TapeManifest as TapeManifest
from .bundle import TapeModel as TapeModel
from .bundle import load_model as load_model
from .config import ContactConfig as ContactConfig
from .config import DatasetConfig as DatasetConfig
from .config import FilterConfig as FilterConfig
from .config import FitConfig as FitConfig
from .config import PredictConfig as PredictConfig
from .config import ReadConfig as ReadConfig
from .config import StudyConfig as StudyConfig
from .config import TrainConfig as TrainConfig
from .inference.predictor import predict as predict
from .inference.predictor import predict_many as predict_many
from .inference.results import Prediction as Prediction
from .inference.results import ProfilePrediction as ProfilePrediction
from .inference.results import Specimen as Specimen
from .inference.results import load_result as load_result
from .io.registry import read_profiles as read_profiles
from .metrology.iso4287 import Roughness as Roughness
from .metrology.iso4287 import roughness as roughness
from .profiles import Profiles as Profiles
from .profiles import make_profiles as make_profiles
from .reporting.prediction import write_prediction as write_prediction
from .simulation.simulator import Contact as Contact
from .simulation.simulator import contact as contact
from .training.workflow import train as train

InputError = plyscope.core.errors.InputError
