"""Custom Keras layers, registered as `tfspatial>ClassName`.

Audio is `(batch, samples, mics)`. Spectra are complex, `(batch, bins, frames, mics)`, and lose
the last axis once they are one channel. Covariances are `(batch, bins, mics, mics)`.

The extraction layers are written in `keras.ops`. The others exist only under TensorFlow.
"""

import keras

from .calibration import MatchChannels, RestoreSpectrum
from .distance import DREG, GaussianDistance
from .film import CrossBandFiLM, NarrowBandFiLM
from .region_mask import MaskedSum, RegionMask
from .scaling import ScaleBack, ScaleByReference, TrainedRange
from .spatialnet import CrossBandBlock, FullBandMaps, NarrowBandBlock
from .steering import SteeredFeatures
from .stft import STFT, InverseSTFT
from .tdeg import TDEG, DirectionGain
from .votes import DirectionScores
from .wiener import FitFeatures, StackFrames, WienerFit

__all__ = [
    "DREG",
    "STFT",
    "TDEG",
    "CrossBandBlock",
    "CrossBandFiLM",
    "DirectionGain",
    "DirectionScores",
    "FitFeatures",
    "FullBandMaps",
    "GaussianDistance",
    "InverseSTFT",
    "MaskedSum",
    "MatchChannels",
    "NarrowBandBlock",
    "NarrowBandFiLM",
    "RegionMask",
    "RestoreSpectrum",
    "ScaleBack",
    "ScaleByReference",
    "StackFrames",
    "SteeredFeatures",
    "TrainedRange",
    "WienerFit",
]

if keras.backend.backend() == "tensorflow":
    from .affinity import PlaceAffinity, PlaceGroups
    from .beamformers import GEV, RTF, DelayAndSum, MultichannelWiener, SoudenMVDR
    from .best_channels import BestChannels
    from .features import GCCPHAT, LogPower, PhaseDifferences
    from .feed import DelayFeed
    from .frames import FrameStride, SegmentGain
    from .gaps import FillGaps
    from .gevd import OnlineGEVD
    from .lcmv import LCMV, BeamSum
    from .level import RestoreLevel, TalkerLevel
    from .likelihood import DMLLogLikelihood
    from .masking import ApplyMask, SpatialCovariance
    from .mvdr import MVDR, ApplyWeights
    from .noise_psd import NoisePSD
    from .normalise import NormaliseChannels
    from .postfilter import PostFilter
    from .presence import SpeechPresence
    from .reference import (
        LastChoice,
        ReferenceChoice,
        ReferenceMix,
        ReferencePower,
        ReferenceResponse,
    )
    from .ripple import Fingerprint, PairDelays, SpectralRipple
    from .screen import ChannelScreen
    from .speech_mask import SpeechMask
    from .steering_vector import SteeringVector
    from .talker_gain import TalkerGain
    from .talkers import TalkerActivity, TalkerSteering
    from .tracking import TrackingGEVD
    from .voice import VoiceSketch
    from .weighted_noise import WeightedNoise
    from .window_filters import WindowFilters
    from .wpe import WPE

    __all__ += [
        "GCCPHAT",
        "GEV",
        "LCMV",
        "MVDR",
        "RTF",
        "WPE",
        "ApplyMask",
        "ApplyWeights",
        "BeamSum",
        "BestChannels",
        "ChannelScreen",
        "DMLLogLikelihood",
        "DelayAndSum",
        "DelayFeed",
        "FillGaps",
        "Fingerprint",
        "FrameStride",
        "LastChoice",
        "LogPower",
        "MultichannelWiener",
        "NoisePSD",
        "NormaliseChannels",
        "OnlineGEVD",
        "PairDelays",
        "PhaseDifferences",
        "PlaceAffinity",
        "PlaceGroups",
        "PostFilter",
        "ReferenceChoice",
        "ReferenceMix",
        "ReferencePower",
        "ReferenceResponse",
        "RestoreLevel",
        "SegmentGain",
        "SoudenMVDR",
        "SpatialCovariance",
        "SpectralRipple",
        "SpeechMask",
        "SpeechPresence",
        "SteeringVector",
        "TalkerActivity",
        "TalkerGain",
        "TalkerLevel",
        "TalkerSteering",
        "TrackingGEVD",
        "VoiceSketch",
        "WeightedNoise",
        "WindowFilters",
    ]
else:

    def __getattr__(name: str) -> None:
        raise AttributeError(
            f"there is no layer {name} under {keras.backend.backend()}: "
            "set KERAS_BACKEND=tensorflow for anything but training an extractor"
        )
