"""Whisper behind the `Recogniser` protocol."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from lipread.activity.endpointing import EndpointingOptions, PackingEndpointer
from lipread.errors import ModelError
from lipread.recognisers.options import ReadOptions
from lipread.recognisers.protocol import RecogniserSpec, State, Utterance
from lipread.recognisers.whisper.network import WINDOW_S, WhisperNetwork
from lipread.recognisers.whisper.options import WhisperOptions
from lipread.recognisers.whisper.reading import FRAME_SAMPLES, SoundReader
from lipread.recognisers.whisper.vocabulary import Vocabulary
from lipread.text.languages import NAMES
from lipread.text.segments import Segment

logger = logging.getLogger(__name__)

ENDPOINTING = EndpointingOptions(min_silence_s=0.6, padding_s=0.4, max_duration_s=WINDOW_S)
# A wider beam is narrowed to this: it would cost much and find nothing better.
_MAX_BEAM_SIZE = 10
# Far more than the decoder has room for.
_MAX_PROMPT_CHARS = 2000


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
    """Reads speech from the sound. It calls `find_folder` only when there is first something to hear."""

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
        self._tuning = replace(tuning, beam_size=min(options.beam_size or tuning.beam_size, _MAX_BEAM_SIZE))

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        """The sentences of an utterance, each in its own language, or in English if it is translated."""
        (network, vocabulary), name, task = self.open(), self.spec.name, utterance.task
        scripts = dict(tag.partition("-")[::2] for tag in utterance.allowed_languages)
        if language := min(scripts.keys() - vocabulary.prompts.keys(), default=None):
            raise ModelError(f"{name} does not know {NAMES.get(language, language)}")
        if task == "translate" and (network.is_pruned or len(vocabulary.prompts) == 1):
            raise ModelError(f"{name} was not trained to translate; use whisper-small or whisper-medium")
        _, sound = utterance.inputs(utterance.frames)
        assert sound is not None
        count = len(sound) // FRAME_SAMPLES
        voice = utterance.active[np.arange(count) * len(utterance.active) // max(count, 1)]
        prompt = (utterance.prompt or "")[-_MAX_PROMPT_CHARS:]
        reader = SoundReader(network, vocabulary, self._tuning, sound, voice, scripts, prompt, task)
        segments = reader.read(range(count), state.get("language"))
        if segments and not utterance.ended:
            segments[-1] = replace(segments[-1], sure=False)
        elif segments:
            state["language"] = segments[-1].language
        return [replace(each, language="en") for each in segments] if task == "translate" else segments
