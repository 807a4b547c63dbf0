"""Whisper behind the `Recogniser` protocol."""

import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lipread.activity.endpointing import EndpointingOptions, PackingEndpointer
from lipread.activity.frames import Flags, find_runs
from lipread.arrays import SAMPLE_RATE, Floats
from lipread.errors import ModelError
from lipread.recognisers.options import ReadOptions
from lipread.recognisers.protocol import RecogniserSpec, State, Utterance
from lipread.recognisers.whisper.decoding import WindowDecoder
from lipread.recognisers.whisper.network import FRAME_RATE, WINDOW_S, WhisperNetwork
from lipread.recognisers.whisper.options import WhisperOptions
from lipread.recognisers.whisper.sentences import drop_echoes, mean_duration_s, sentences
from lipread.recognisers.whisper.timing import time_words
from lipread.recognisers.whisper.vocabulary import Vocabulary
from lipread.text.languages import NAMES
from lipread.text.segments import Segment

logger = logging.getLogger(__name__)

ENDPOINTING = EndpointingOptions(min_silence_s=0.6, padding_s=0.4, max_duration_s=WINDOW_S)
_FRAME = SAMPLE_RATE // FRAME_RATE


class _LazyModel:
    def __init__(self, find_folder: Callable[[], Path], threads: int | None) -> None:
        self._find_folder, self._threads = find_folder, threads
        self._lock = threading.Lock()
        self._opened: tuple[WhisperNetwork, Vocabulary] | None = None

    def open(self) -> tuple[WhisperNetwork, Vocabulary]:
        """Download and open the model now, if that has not been done."""
        with self._lock:
            if self._opened is None:
                folder = self._find_folder()
                self._opened = WhisperNetwork(folder, self._threads), Vocabulary(folder)
            return self._opened


class WhisperRecogniser:
    """`find_folder` is called, and the graphs are opened, only when there is first something to hear."""

    def __init__(
        self,
        name: str,
        find_folder: Callable[[], Path],
        options: ReadOptions = ReadOptions(),
        *,
        device: str = "cpu",
        threads: int | None = None,
        tuning: WhisperOptions = WhisperOptions(),
    ) -> None:
        if options.grammar is not None or options.lm is not None:
            raise ModelError(
                f"{name} takes no grammar or language model; those need a CTC model, such as grid"
            )
        if device != "cpu":
            logger.info("%s runs on the CPU, whatever the device", name)
        self.open = _LazyModel(find_folder, threads).open
        advice = f"{name} is not sure of this speech. Try naming its --language, or a larger model"
        self.spec = RecogniserSpec(
            name,
            ("audio",),
            ENDPOINTING,
            advice,
            domain="ordinary speech, from the sound",
            languages=tuple(NAMES),
            prepare=self.open,
            endpointer=PackingEndpointer,
        )
        self._tuning = tuning
        self._beam_size = options.beam_size and min(options.beam_size, tuning.max_beam_size)

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        _, sound = utterance.inputs(utterance.frames)
        assert sound is not None
        voice = _per_frame(utterance.active, sound)
        segments: list[Segment] = []
        # Longer than a window only under a caller's own endpointing.
        for first in range(0, len(voice), WINDOW_S * FRAME_RATE):
            frames = range(first, min(first + WINDOW_S * FRAME_RATE, len(voice)))
            segments += self._read(sound, voice, frames, utterance.language, state.get("language"))
        if segments and not utterance.ended:
            segments[-1] = replace(segments[-1], sure=False)
        elif segments:
            state["language"] = segments[-1].language
        return segments

    def _known(self, language: str | None) -> str | None:
        if language is not None and language not in self.open()[1].prompts:
            raise ModelError(f"{self.spec.name} does not know {NAMES.get(language, language)}")
        return language

    def _read(
        self,
        sound: Floats,
        voice: Flags,
        frames: range,
        language: str | None,
        so_far: str | None,
        rereads: int = 0,
    ) -> list[Segment]:
        """Whisper may stop early, skip a passage or loop, so voice that got no words is read again."""
        if not voice[frames.start : frames.stop].any():
            return []
        segments = self._read_once(sound, voice, frames, language, so_far)
        if segments and rereads < self._tuning.max_rereads:
            for missed in list(self._missed(segments, voice, frames)):
                segments += self._read(sound, voice, missed, segments[0].language, None, rereads + 1)
        return sorted(segments, key=lambda each: each.start)

    def _read_once(
        self, sound: Floats, voice: Flags, frames: range, language: str | None, so_far: str | None
    ) -> list[Segment]:
        tuning, (network, vocabulary) = self._tuning, self.open()
        sound = sound[frames.start * _FRAME : frames.stop * _FRAME]
        window = network.encode(sound, tuning.dense_padding_s, tuning.padding_stride)
        decoder = WindowDecoder(network, vocabulary, window, tuning)
        language = self._known(language) or decoder.choose_language(so_far)
        is_short = len(frames) <= tuning.short_window_s * FRAME_RATE
        best = decoder.search(language, self._beam_size or (tuning.short_window_beam_size if is_short else 1))
        voice = voice[frames.start : frames.stop]
        words = drop_echoes(time_words(best, vocabulary.spell(best.tokens[:-1]), voice, tuning), tuning)
        coverage = sum(word.end - word.start for word in words) * FRAME_RATE / voice.sum()
        weak = best.mean_log_prob < tuning.min_log_probability or coverage < tuning.min_coverage
        if weak and decoder.doubts_speech(language):
            return []
        return [
            each.shifted(frames.start / FRAME_RATE)
            for each in sentences(words, language, tuning)
            if mean_duration_s(each.words) >= tuning.min_word_s
        ]

    def _missed(self, segments: list[Segment], voice: Flags, frames: range) -> Iterator[range]:
        """The stretches outside every sentence that hold enough voice."""
        outside = np.zeros(len(voice), bool)
        outside[frames.start : frames.stop] = True
        for segment in segments:
            outside[round(segment.start * FRAME_RATE) : round(segment.end * FRAME_RATE)] = False
        for run in find_runs(outside):
            if voice[run.start : run.stop].sum() >= self._tuning.min_missed_s * FRAME_RATE:
                yield range(int(run.start), int(run.stop))


def _per_frame(flags: Flags, sound: Floats) -> Flags:
    """Flags that span the sound, for each of the encoder's frames."""
    frames = -(-len(sound) // _FRAME)
    return flags[np.arange(frames) * len(flags) // frames]
