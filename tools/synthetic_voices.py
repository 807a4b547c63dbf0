"""Synthetic voices as prepared data, for the sound of the `grid` model: `python tools/synthetic_voices.py`.

Each voice says sentences of a model's grammar, which that model times, and ordinary English, which is
labelled <unk>. Since the same voices say both, only the words tell the two apart.
It needs the espeak-ng program, and the piper-tts package for any Piper voices.
"""

import argparse
import re
import subprocess
import tempfile
import wave
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.random import Generator

from lipread.arrays import SAMPLE_RATE, Floats
from lipread.corpora.footage import read_sound
from lipread.corpora.manifest import Clip
from lipread.corpora.prepared import DataInfo
from lipread.corpora.store import Record, open_store
from lipread.runtime.onnx_network import OnnxNetwork
from lipread.search.free import FreeSearch
from lipread.search.grammar import Grammar
from lipread.search.timing import timed_words
from lipread.text.segments import Word
from lipread.text.tokens import Tokenizer
from lipread.training.augment.excerpt import UNKNOWN

ACCENTS = ("en-gb", "en-gb-x-rp", "en-gb-x-gbclan", "en-gb-x-gbcwmd", "en-gb-scotland", "en-us")
VARIANTS = ("m1", "m2", "m3", "m4", "m6", "m7", "f1", "f2", "f3", "f4", "f5", "klatt", "klatt2", "klatt3")
# Writes a text to a WAV file.
Voice = Callable[[str, Path, Generator], None]


def espeak(text: str, path: Path, rng: Generator) -> None:
    manner = ["-s", str(rng.integers(150, 230)), "-p", str(rng.integers(25, 75))]
    voice = f"{rng.choice(ACCENTS)}+{rng.choice(VARIANTS)}"
    subprocess.run(
        ["espeak-ng", "-v", voice, *manner, "-w", path, "--stdin"], input=text.encode(), check=True
    )


def piper(model: Path) -> Voice:
    from piper import PiperVoice, SynthesisConfig

    voice, options = PiperVoice.load(model), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    voice.session = onnxruntime.InferenceSession(model, options)

    def say(text: str, path: Path, rng: Generator) -> None:
        with wave.open(str(path), "wb") as file:
            voice.synthesize_wav(text, file, SynthesisConfig(length_scale=rng.uniform(0.75, 1.1)))

    return say


def british(word: str) -> str:
    """Spelt so that a synthesiser says a letter as GRID's speakers do."""
    return {"a": "eh", "z": "zed"}.get(word, word.upper() if len(word) == 1 else word)


def record(voice: Voice, text: str, frame: int, rng: Generator) -> tuple[Floats, float, float]:
    """Whole frames of sound in a quiet room, and the seconds at which the speech starts and ends."""
    with tempfile.TemporaryDirectory() as scratch:
        voice(text, Path(scratch, "said.wav"), rng)
        sound = read_sound(Path(scratch, "said.wav"))
    loud = np.flatnonzero(np.abs(sound) > 0.02 * np.abs(sound).max())
    speech, before = sound[loud[0] : loud[-1]], int(rng.integers(SAMPLE_RATE // 4, SAMPLE_RATE * 3 // 4))
    room = rng.normal(
        0, speech.std() * 10 ** -rng.uniform(1.5, 2.5), (len(speech) + SAMPLE_RATE) // frame * frame
    )
    room[before : before + len(speech)] += speech
    return room.astype(np.float32), before / SAMPLE_RATE, (before + len(speech)) / SAMPLE_RATE


def utterances(
    voice: Voice, count: int, network: OnnxNetwork, english: list[str], rng: Generator
) -> Iterator[tuple[Floats, list[Word]]]:
    info = network.info
    tokenizer, frame = Tokenizer(info.token_kind, info.tokens), SAMPLE_RATE // info.frame_rate
    slots = Grammar.parse(info.grammar or "").patterns[0]
    for _ in range(count // 2):
        first = rng.integers(len(english))
        sound, start, end = record(voice, " ".join(english[first : first + rng.integers(4, 9)]), frame, rng)
        yield sound, [Word(UNKNOWN, start, end)]
        said = [word for slot in slots for word in slot.alternatives[rng.integers(len(slot.alternatives))]]
        sound, start, end = record(voice, " ".join(map(british, said)), frame, rng)
        first, stop = round(start * info.frame_rate), round(end * info.frame_rate)
        emissions = network.run(None, sound).log_probs[first:stop]
        reading = FreeSearch(tokenizer, info.frame_rate).place(emissions, tokenizer.encode(" ".join(said)))
        spans = [span for sentence in reading.sentences for span in sentence]
        words = timed_words(spans, info.frame_rate, len(sound) // frame, delay=-first / info.frame_rate)
        yield sound, [replace(words[0], start=start), *words[1:-1], replace(words[-1], end=end)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder of a model that hears the grammar's words")
    parser.add_argument("text", type=Path, nargs="+", help="files of ordinary English")
    parser.add_argument("--espeak", type=int, default=800, help="clips by espeak-ng")
    parser.add_argument("--piper", nargs=2, action="append", default=[], metavar=("VOICE.onnx", "CLIPS"))
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    network, rng = OnnxNetwork(options.model, threads=1), np.random.default_rng(0)
    english = [
        word for path in options.text for word in re.findall(r"(?<= )[a-z]+\b", path.read_text("utf-8"))
    ]
    voices = {"espeak-ng": (espeak, options.espeak)}
    voices |= {Path(model).stem: (piper(Path(model)), int(count)) for model, count in options.piper}
    info, clips = network.info, list[Clip]()
    with open_store(
        options.output, DataInfo(corpus="voices", crop=info.crop, frame_rate=info.frame_rate)
    ) as store:
        for name, (voice, count) in voices.items():
            for sound, words in utterances(voice, count, network, english, rng):
                key, frames = f"{name}/{len(clips)}", len(sound) * info.frame_rate // SAMPLE_RATE
                store.add(key, Record.encode(None, sound, frames))
                text, place = " ".join(word.word for word in words), store.stored[key][:2]
                clips.append(Clip(key, "train", name, text, frames, False, True, tuple(words), None, place))
        store.finish(clips)


if __name__ == "__main__":
    main()
