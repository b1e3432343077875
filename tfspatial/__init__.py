"""Speech processing that uses where sound comes from.

Names load when first used, so that importing the package does not import TensorFlow.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tfspatial import layers, simulation
    from tfspatial.audio.options import ReadOptions, WriteOptions
    from tfspatial.audio.reader import read_audio
    from tfspatial.audio.sync.files import sync_files
    from tfspatial.core.arrays import load_array
    from tfspatial.core.errors import InputError
    from tfspatial.core.reporting import Notes, Reporter
    from tfspatial.core.rttm import read_rttm, write_rttm
    from tfspatial.core.trajectory import Trajectory
    from tfspatial.core.turn_files import write_turns
    from tfspatial.core.turns import Turn
    from tfspatial.corpus.runner import process_corpus
    from tfspatial.diarization.calibrate import calibrate, simulated_meetings
    from tfspatial.diarization.calibration import Calibration
    from tfspatial.diarization.features import build_fingerprints, fingerprints
    from tfspatial.diarization.options import DiarizeOptions, WPEOptions
    from tfspatial.diarization.pipeline import diarize, diarize_files
    from tfspatial.diarization.windows import build_window_filters
    from tfspatial.diarization.wpe import same_place
    from tfspatial.enhancement import baselines
    from tfspatial.enhancement.dml import (
        PSDHistory,
        build_dml,
        fit_dml,
        mean_psd_db,
        percentile_psd,
    )
    from tfspatial.enhancement.options import DMLOptions, EnhanceOptions
    from tfspatial.enhancement.pipeline import enhance, enhance_files
    from tfspatial.enhancement.weighted import build_weighted
    from tfspatial.evaluation import plots
    from tfspatial.evaluation.der import diarization_error
    from tfspatial.evaluation.metrics import array_snr, evaluate
    from tfspatial.export import export_enhancer, export_extractor, export_model
    from tfspatial.extraction.any_array import build_any_array
    from tfspatial.extraction.locating import Direction, locate, locate_files
    from tfspatial.extraction.models import ModelInfo, load_extractor
    from tfspatial.extraction.options import Size
    from tfspatial.extraction.pipeline import extract, extract_files
    from tfspatial.extraction.published import build_extractor, build_spatialnet
    from tfspatial.extraction.region import Region
    from tfspatial.extraction.tracking import track, track_files
    from tfspatial.extraction.training.fit import train_extractor
    from tfspatial.reports.page import Report
    from tfspatial.separation.model import build_separator
    from tfspatial.separation.pipeline import Separated, separate, separate_files
    from tfspatial.training.losses import si_sdr, snr_loss
    from tfspatial.training.schedule import Schedule

_MODULES = {
    "baselines": "enhancement.baselines",
    "layers": "layers",
    "plots": "evaluation.plots",
    "simulation": "simulation",
}
_HOMES = {
    "Calibration": "diarization.calibration",
    "DMLOptions": "enhancement.options",
    "DiarizeOptions": "diarization.options",
    "Direction": "extraction.locating",
    "EnhanceOptions": "enhancement.options",
    "InputError": "core.errors",
    "ModelInfo": "extraction.models",
    "Notes": "core.reporting",
    "PSDHistory": "enhancement.dml",
    "ReadOptions": "audio.options",
    "Region": "extraction.region",
    "Report": "reports.page",
    "Reporter": "core.reporting",
    "Schedule": "training.schedule",
    "Separated": "separation.pipeline",
    "Size": "extraction.options",
    "Trajectory": "core.trajectory",
    "Turn": "core.turns",
    "WPEOptions": "diarization.options",
    "WriteOptions": "audio.options",
    "array_snr": "evaluation.metrics",
    "build_any_array": "extraction.any_array",
    "build_dml": "enhancement.dml",
    "build_extractor": "extraction.published",
    "build_fingerprints": "diarization.features",
    "build_separator": "separation.model",
    "build_spatialnet": "extraction.published",
    "build_weighted": "enhancement.weighted",
    "build_window_filters": "diarization.windows",
    "calibrate": "diarization.calibrate",
    "diarization_error": "evaluation.der",
    "diarize": "diarization.pipeline",
    "diarize_files": "diarization.pipeline",
    "enhance": "enhancement.pipeline",
    "enhance_files": "enhancement.pipeline",
    "evaluate": "evaluation.metrics",
    "export_enhancer": "export",
    "export_extractor": "export",
    "export_model": "export",
    "extract": "extraction.pipeline",
    "extract_files": "extraction.pipeline",
    "fingerprints": "diarization.features",
    "fit_dml": "enhancement.dml",
    "load_array": "core.arrays",
    "load_extractor": "extraction.models",
    "locate": "extraction.locating",
    "locate_files": "extraction.locating",
    "mean_psd_db": "enhancement.dml",
    "percentile_psd": "enhancement.dml",
    "process_corpus": "corpus.runner",
    "read_audio": "audio.reader",
    "read_rttm": "core.rttm",
    "same_place": "diarization.wpe",
    "separate": "separation.pipeline",
    "separate_files": "separation.pipeline",
    "si_sdr": "training.losses",
    "simulated_meetings": "diarization.calibrate",
    "snr_loss": "training.losses",
    "sync_files": "audio.sync.files",
    "track": "extraction.tracking",
    "track_files": "extraction.tracking",
    "train_extractor": "extraction.training.fit",
    "write_rttm": "core.rttm",
    "write_turns": "core.turn_files",
}
__all__ = sorted([*_MODULES, *_HOMES])

if "keras" in sys.modules:  # already paid for: let `keras.saving.load_model` find the layers
    importlib.import_module("tfspatial.layers")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"tfspatial.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"tfspatial.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tfspatial' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
