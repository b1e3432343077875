"""Custom Keras layers, registered as `tfspatial>ClassName`.

Audio is `(batch, samples, mics)`. Spectra are complex, `(batch, bins, frames, mics)`, and lose
the last axis once they are one channel. Covariances are `(batch, bins, mics, mics)`.

The extraction layers, `DeepFilter` and `SpeakerEmbedding` are written in `keras.ops`.
The others exist only under TensorFlow.
"""

import keras

from .chains.any_array.calibration import MatchChannels, RestoreSpectrum
from .chains.any_array.steering import SteeredFeatures
from .chains.any_array.votes import DirectionScores
from .chains.any_array.wiener import FitFeatures, StackFrames, WienerFit
from .chains.published.scaling import ScaleBack, ScaleByReference, TrainedRange
from .conditioning.distance import DREG, GaussianDistance
from .conditioning.film import CrossBandFiLM, NarrowBandFiLM
from .conditioning.tdeg import TDEG, DirectionGain
from .networks.deep_filter import DeepFilter
from .networks.filter_network import FilterNetwork
from .networks.region_mask import MaskedSum, RegionMask
from .networks.spatialnet import CrossBandBlock, FullBandMaps, NarrowBandBlock
from .networks.speaker_embedding import SpeakerEmbedding
from .spectral.stft import STFT, InverseSTFT

__all__ = [
    "DREG",
    "STFT",
    "TDEG",
    "CrossBandBlock",
    "CrossBandFiLM",
    "DeepFilter",
    "DirectionGain",
    "DirectionScores",
    "FilterNetwork",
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
    "SpeakerEmbedding",
    "StackFrames",
    "SteeredFeatures",
    "TrainedRange",
    "WienerFit",
]

if keras.backend.backend() == "tensorflow":
    from .beamforming.beamformers import GEV, RTF, DelayAndSum, MultichannelWiener, SoudenMVDR
    from .beamforming.gevd import OnlineGEVD
    from .beamforming.lcmv import LCMV, BeamSum
    from .beamforming.masking import ApplyMask, SpatialCovariance
    from .beamforming.mixture import GuidedMixture
    from .beamforming.mvdr import MVDR, ApplyWeights
    from .beamforming.steering_vector import SteeringVector
    from .beamforming.weighted_noise import WeightedNoise
    from .chains.dml.likelihood import DMLLogLikelihood
    from .chains.dml.noise_psd import NoisePSD
    from .chains.guided.beams import GuidedBeams
    from .chains.guided.guide import Guide, Tracks
    from .chains.guided.track_filter import TrackFilter
    from .chains.weighted.affinity import PlaceAffinity, PlaceGroups
    from .chains.weighted.deep_postfilter import FilterInputs, WholeBand
    from .chains.weighted.level import RestoreLevel, TalkerLevel
    from .chains.weighted.postfilter import PostFilter
    from .chains.weighted.presence import SpeechPresence
    from .chains.weighted.reference import (
        LastChoice,
        ReferenceChoice,
        ReferenceMix,
        ReferencePower,
        ReferenceResponse,
    )
    from .chains.weighted.talker_gain import TalkerGain
    from .chains.weighted.talkers import TalkerActivity, TalkerSteering
    from .chains.weighted.tracking import TrackingGEVD
    from .channels.best_channels import BestChannels
    from .channels.feed import DelayFeed
    from .channels.gaps import FillGaps
    from .channels.normalise import NormaliseChannels
    from .channels.screen import ChannelScreen
    from .dereverberation.window_filters import WindowFilters
    from .dereverberation.wpe import WPE
    from .features.mask_inputs import GCCPHAT, LogPower, PhaseDifferences
    from .features.ripple import Fingerprint, PairDelays, SpectralRipple
    from .features.voice import VoiceSketch
    from .networks.speech_mask import SpeechMask
    from .spectral.frames import FrameStride, SegmentGain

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
        "FilterInputs",
        "Fingerprint",
        "FrameStride",
        "Guide",
        "GuidedBeams",
        "GuidedMixture",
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
        "TrackFilter",
        "TrackingGEVD",
        "Tracks",
        "VoiceSketch",
        "WeightedNoise",
        "WholeBand",
        "WindowFilters",
    ]
else:

    def __getattr__(name: str) -> None:
        raise AttributeError(
            f"there is no layer {name} under {keras.backend.backend()}: "
            "set KERAS_BACKEND=tensorflow for anything but training an extractor"
        )
