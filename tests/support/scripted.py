"""Speakers whose words are written into their pictures and sound, and a network that reads them back.

They test how speech is cut, joined and credited, apart from how well any model reads.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from lipread.face.mouths import Mouth, MouthFrame
from lipread.face.settings import CropSettings
from lipread.pipeline.options import PipelineOptions
from lipread.pipeline.selection import select_streams
from lipread.pipeline.transcriber import Transcriber
from lipread.recognisers.ctc import CtcRecogniser
from lipread.runtime.folder import ModelInfo
from lipread.runtime.network import Outputs

RATE, SAMPLES = 25, 640
TOKENS = ("<blank>", "go", "stop", "red", "blue", "now", "soon")
GRAMMAR = "go | stop\nred | blue\nnow | soon"
# A window spoils this many frames at each end, as a real network's does.
EDGE = 2
CROP = CropSettings(width=32, height=32)


def script(*parts):
    """One token a frame. A part is a number of silent frames, or a text at 8 frames a word."""
    frames = []
    for part in parts:
        frames += (
            [0] * part if isinstance(part, int) else [TOKENS.index(w) for w in part.split() for _ in range(8)]
        )
    return np.array(frames)


def lips(tokens):
    crops = np.full((len(tokens), 32, 32), 150, np.uint8)
    for index, (crop, token) in enumerate(zip(crops, tokens, strict=True)):
        opening = 1 + (1 + index % 3 if token else 0)
        crop[16 - opening : 16 + opening, 10:22] = 40
        crop[0, 0] = 150 + token
    return crops


def voice(tokens, person=0):
    """A tone for each word, of a whole number of cycles to a frame. Its level tells the person."""
    cycles = 10 * np.asarray(tokens)[:, None]
    return (
        0.1 * (np.reshape(person, (-1, 1)) + 1) * np.sin(2 * np.pi * cycles * np.arange(SAMPLES) / SAMPLES)
    ).astype(np.float32)


def embed_levels(pieces):
    """As far apart as real voices are."""
    rows = np.zeros((len(pieces), 256), np.float32)
    for row, piece in zip(rows, pieces, strict=True):
        np.add.at(row, np.rint(10 * np.abs(piece.reshape(-1, SAMPLES)).max(1)).astype(int), 1)
        row[-1] = row.sum()
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class ToneDetector:
    """Takes any sound for a voice."""

    def probabilities(self, frames):
        return np.array([np.abs(frame).max() > 0.01 for frame in frames], np.float32)


def heard_tokens(samples):
    return np.abs(np.fft.rfft(samples.reshape(-1, SAMPLES))).argmax(axis=1) // 10


class ScriptedSynchrony:
    """Lips and sound match where they hold the same word."""

    info = SimpleNamespace(view=CROP, context=EDGE)
    embeddings = np.diag([0] + [1.5] * (len(TOKENS) - 1)).astype(np.float32)

    def __init__(self):
        self.frames_seen = 0

    def embed_lips(self, views):
        self.frames_seen += len(views)
        tokens = views[:, 0, 0].round().astype(int) - 150
        return self.embeddings[tokens], np.where(tokens, 4, -4).astype(np.float32)

    def embed_sound(self, samples):
        return self.embeddings[heard_tokens(samples)]


class ScriptedNetwork:
    """Given both streams it believes the sound, so that pairing the wrong one shows."""

    def __init__(self, causal):
        self.causal, self.calls = causal, []

    def run(self, video, audio, boundaries=None):
        assert not self.causal, "a causal model is stepped"
        return self._outputs(video, audio, EDGE)

    def start(self):
        return {}

    def step(self, video, audio, state):
        return self._outputs(video, audio, 0)

    def _outputs(self, video, audio, edge):
        tokens = 0 if video is None else video[:, 0, 0].astype(int) - 150
        if audio is not None:
            heard = heard_tokens(audio)
            tokens = np.where(heard, heard, tokens)
        tokens[:edge] = tokens[len(tokens) - edge :] = 0
        self.calls.append(len(tokens))
        log_probs = np.full((len(tokens), len(TOKENS)), -12, np.float32)
        log_probs[np.arange(len(tokens)), tokens] = 0
        return Outputs(log_probs, log_probs)


def scripted_reader(grammar=GRAMMAR, streams=("video", "audio"), **fields):
    fields = {"head": "ctc", **fields}
    info = ModelInfo(
        name="scripted",
        architecture={},
        streams=streams,
        token_kind="words",
        tokens=TOKENS,
        grammar=grammar,
        crop=CROP,
        **fields,
    )
    return CtcRecogniser(info, ScriptedNetwork(info.causal))


@dataclass
class Played:
    # Each caption, with the seconds of input that had been pushed when it came.
    captions: list
    transcriber: Transcriber
    synchrony: ScriptedSynchrony

    @property
    def segments(self):
        finals = [caption.segment for _, caption in self.captions if caption.final and caption.segment.text]
        return sorted(finals, key=lambda segment: segment.start)

    @property
    def said(self):
        return [(segment.face, segment.text) for segment in self.segments if segment.sure]


def play(
    recogniser,
    faces,
    sound=None,
    *,
    live=False,
    modality="auto",
    face=None,
    min_confidence=None,
    record=False,
):
    """`faces` holds each face's crops, which may end early or be None. `sound` has a row for each frame."""
    selection = select_streams(
        recogniser, modality, face, "script", picture=bool(faces), sound=sound is not None
    )
    with patch("lipread.pipeline.transcriber.VoiceDetector", ToneDetector):
        transcriber = Transcriber(selection, PipelineOptions(), min_confidence, live=live)
    length = max(map(len, [*faces, () if sound is None else sound]))
    captions, synchrony = [], ScriptedSynchrony()
    if record:
        transcriber.keep_record()
    with (
        patch("lipread.activity.synchrony.load_network", lambda folder: synchrony),
        patch("lipread.activity.active_speaker.embed_voices", embed_levels),
    ):
        for index in range(length):
            shown = {n: crops[index] for n, crops in enumerate(faces) if index < len(crops)}
            mouths = {n: Mouth(crop, 0, 0, 0, 0) for n, crop in shown.items() if crop is not None}
            samples = sound[index] if sound is not None and index < len(sound) else None
            frame = MouthFrame(index, mouths, samples, (1, 1))
            captions += [((index + 1) / RATE, each) for each in transcriber.push(frame)]
        captions += [(length / RATE, each) for each in transcriber.finish()]
    return Played(captions, transcriber, synchrony)
