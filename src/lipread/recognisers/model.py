"""What the recognisers of model folders share: running the network, and calibrated confidence."""

import logging
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lipread.activity.endpointing import CONTEXT_S, Endpointer, EndpointingOptions
from lipread.activity.frames import widen
from lipread.arrays import Floats, Pixels
from lipread.recognisers.confidence import UNCALIBRATED, Calibration, Scale, SearchKind, read_calibration
from lipread.recognisers.confidence_features import ConfidenceFeatures
from lipread.recognisers.options import ReadOptions
from lipread.recognisers.protocol import RecogniserSpec, State, Utterance
from lipread.runtime.folder import ModelInfo
from lipread.runtime.network import Network, Outputs, count_frames, without_padding
from lipread.search.grammar import Grammar
from lipread.search.hypothesis import WordSpan
from lipread.search.language_model import LanguageModel
from lipread.search.settings import GapCosts
from lipread.search.timing import timed_words
from lipread.text.segments import Segment, Streams
from lipread.text.tokens import Tokenizer

logger = logging.getLogger(__name__)


class Sentence(NamedTuple):
    """One sentence of a search's best hypothesis, before calibration."""

    words: list[WordSpan]
    features: ConfidenceFeatures


def streams_of(video: Pixels | None, audio: Floats | None) -> Streams:
    """The name of the streams that are present."""
    return "audio" if video is None else "video" if audio is None else "both"


class ModelRecogniser(ABC):
    """The base of the recognisers of lipread's own model folders.

    `folder` holds the calibration and any further graphs. `language_model` is `options.lm`, loaded.
    """

    def __init__(
        self,
        info: ModelInfo,
        network: Network,
        options: ReadOptions = ReadOptions(),
        *,
        folder: Path | None = None,
        language_model: LanguageModel | None = None,
        threads: int | None = None,
    ) -> None:
        self.info, self.network, self.options = info, network, options
        self.tokenizer = Tokenizer(info.token_kind, info.tokens)
        self.calibration = Calibration() if folder is None else read_calibration(folder)
        self._folder, self._language_model, self._threads = folder, language_model, threads
        self._told_uncalibrated = False
        self._prepare_search()

    @abstractmethod
    def _prepare_search(self) -> None:
        """Also refuses the options that this kind of model cannot serve."""

    @abstractmethod
    def search(self, outputs: Outputs, frames: int, speaking: bool, gaps: GapCosts) -> list[Sentence]:
        """The sentences in the network's outputs for a clip of this many frames. `gaps` is for a grammar."""

    @property
    @abstractmethod
    def endpointing(self) -> tuple[type[Endpointer], EndpointingOptions]: ...

    @property
    @abstractmethod
    def sentences(self) -> Grammar | None:
        """All that it can read, if that is a closed set."""

    @property
    @abstractmethod
    def search_name(self) -> str:
        """The search, in a few words."""

    @property
    def search_kind(self) -> SearchKind:
        return "free"

    @cached_property
    def spec(self) -> RecogniserSpec:
        info = self.info
        domain = f", and reads only this: {' '.join(info.domain.split()).rstrip('.')}" if info.domain else ""
        advice = (
            f"the model {info.name} is not sure of this speech{domain}. Try your own phrases "
            "(lipread phrases enroll), adapting it to the speaker (lipread adapt), or another model "
            "(lipread models)"
        )
        if self.sentences:
            advice += ": -m auto-avsr reads ordinary English from the lips"
        endpointer, endpointing = self.endpointing
        return RecogniserSpec(
            info.name,
            info.streams,
            endpointing,
            advice,
            info.needs_both,
            info.crop,
            info.frame_rate,
            info.domain,
            endpointer=endpointer,
            sentences=self.sentences,
        )

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        return self.read(*utterance.inputs(utterance.frames), speaking=utterance.speaking)

    def read(
        self,
        video: Pixels | None,
        audio: Floats | None,
        boundaries: Floats | None = None,
        *,
        speaking: bool = False,
    ) -> list[Segment]:
        """One segment for each sentence of a whole clip. `speaking` is as in `Utterance`."""
        frames = count_frames(self.info, video, audio)
        outputs = self.network.run(video, audio, boundaries)
        return self._read_outputs(outputs, streams_of(video, audio), frames, speaking)

    def features(self, utterance: Utterance, state: State) -> Floats:
        frames = utterance.frames
        window = widen(frames, round(CONTEXT_S * self.info.frame_rate), utterance.context)
        features = without_padding(self.network.run(*utterance.inputs(window)).features, len(window))
        return features[frames.start - window.start :][: len(frames)]

    @property
    def token_hold(self) -> int:
        return self.info.search.hold

    def delay_s(self, streams: Streams) -> float:
        return self.scale(streams).delay

    def is_calibrated(self, streams: Streams) -> bool:
        return self.search_kind in self.calibration.scales.get(streams, {})

    def scale(self, streams: Streams) -> Scale:
        return self.calibration.scales.get(streams, {}).get(self.search_kind, UNCALIBRATED[self.search_kind])

    def _read_outputs(self, outputs: Outputs, streams: Streams, frames: int, speaking: bool) -> list[Segment]:
        return self._calibrated(
            self.search(outputs, frames, speaking, self.scale(streams).gaps), streams, frames
        )

    def _calibrated(self, sentences: list[Sentence], streams: Streams, frames: int) -> list[Segment]:
        if sentences and not self.is_calibrated(streams):
            self._tell_uncalibrated()
        scale, segments = self.scale(streams), []
        for spans, features in sentences:
            confidence, probabilities = scale.judge(features)
            timed = timed_words(spans, self.info.frame_rate, frames, scale.delay)
            words = tuple(replace(word, probability=p) for word, p in zip(timed, probabilities, strict=True))
            text, sure = " ".join(word.word for word in words), confidence >= scale.threshold
            segments.append(Segment(words[0].start, words[-1].end, text, None, confidence, sure, words))
        return segments

    def _tell_uncalibrated(self) -> None:
        if not self._told_uncalibrated and self.options.min_confidence != 0:
            self._told_uncalibrated = True
            logger.info(
                "%s is not calibrated, so its confidence is only a guide (see lipread calibrate)",
                self.info.name,
            )
