"""Captions with faces, from the start of the process to its exit, beside faster-whisper with no faces."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, cycle, islice
from pathlib import Path

import av
import numpy as np

from benchmarks import english
from benchmarks.faster_whisper_peer import PEERS
from benchmarks.harness import Bench, Process, Row, python_with
from lipread.arrays import SAMPLE_RATE
from lipread.files import whole_file, whole_folder
from lipread.media.decode import Media
from lipread.media.encode import AAC_OPTIONS
from lipread.media.picture import Picture
from lipread.zoo.locating import SPEECH_MODEL
from lipread.zoo.releases import install, releases_of

# The converter is the peer's, and needs the PyTorch and Transformers of this environment.
_CONVERT = """
import sys
sys.path.append(sys.argv[1])
from ctranslate2.converters import TransformersConverter
converter = TransformersConverter(sys.argv[2], copy_files=["tokenizer.json"], revision=sys.argv[3])
converter.convert(sys.argv[4], quantization="float16", force=True)
"""
_RATE = 25
_BATCHED = ("batched greedy",)


def peer(bench: Bench, mode: str, paths: Sequence[Path], output: Path, model: str = SPEECH_MODEL) -> Process:
    """faster-whisper, with the weights that lipread pins, stored in float16 as its own downloads are."""
    folder = bench.cache / f"ctranslate2-{model}"
    if not folder.exists():
        packages = next(Path(python_with(PEERS)).parents[1].glob("lib/*/site-packages"))
        revision = releases_of("model")[model].downloads[0].url.split("/")[-2]
        with whole_folder(folder) as scratch:
            subprocess.run(
                [sys.executable, "-c", _CONVERT, packages, f"openai/{model}", revision, scratch], check=True
            )
    return Process(
        f"faster-whisper, {mode}",
        ["-m", "benchmarks.faster_whisper_peer", mode, folder, output, *paths],
        PEERS,
    )


def rows(bench: Bench) -> Iterator[Row]:
    install(releases_of("model")[SPEECH_MODEL])
    clips = english.clips(bench.shared, "test")
    paths = [clip.path for clip in clips]
    yield from _compared(bench, "One 5 s clip", [joined(bench, paths[2:], 5)], repeats=5)
    if bench.quick:
        return
    yield from _compared(bench, f"The {len(clips)} clips of english/test", paths, clips, repeats=2)
    vlogs = english.clips(bench.shared, "test", "vlogs")
    title = f"The {len(vlogs)} clips of vlogs/test"
    yield from _compared(bench, title, [clip.path for clip in vlogs], vlogs, repeats=2)
    yield from _compared(bench, "A minute", [joined(bench, paths, 60)], repeats=2)
    for title, seconds in (("Ten minutes", 600), ("An hour", 3600)):
        clip = english.looped(clips, joined(bench, paths, seconds), seconds)
        yield from _compared(bench, title, [clip.path], [clip], modes=_BATCHED)
    ten_minutes, sound = [joined(bench, paths, 600)], ("--modality", "audio")
    yield from _compared(bench, "Ten minutes, sound only", ten_minutes, modes=_BATCHED, options=sound)
    large = joined(bench, [clip.path for clip in vlogs[:4]], 600, (1920, 1080))
    yield from _compared(bench, "Ten minutes of 1080p", [large], modes=_BATCHED)


def _compared(
    bench: Bench,
    title: str,
    paths: Sequence[Path],
    scored: Sequence[english.Clip] = (),
    *,
    repeats: int = 1,
    modes: Sequence[str] = ("defaults",),
    options: Sequence[str] = (),
) -> Iterator[Row]:
    """One row. Once it has been run, a line under it gives the WER of what each side wrote."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        outputs = {mode: folder / f"{mode}.txt" for mode in modes}
        arguments = [
            "-m",
            "lipread",
            "transcribe",
            *paths,
            "-f",
            "json",
            "-o",
            folder,
            "--overwrite",
            *options,
        ]
        peers = [peer(bench, mode, paths, output) for mode, output in outputs.items()]
        yield Row(title, Process("lipread transcribe", arguments), peers, repeats=repeats)
        if scored and any(folder.iterdir()):
            texts = {
                "lipread": [json.loads((folder / f"{path.stem}.json").read_bytes())["text"] for path in paths]
            }
            texts |= {
                mode: output.read_text(encoding="utf-8").splitlines() for mode, output in outputs.items()
            }
            rates = (f"{side} {english.errors(scored, read).rate:.1%}" for side, read in texts.items())
            print(f"| | | | | | WER: {'; '.join(rates)} |", flush=True)


def joined(bench: Bench, clips: Sequence[Path], seconds: int, size: tuple[int, int] = (640, 360)) -> Path:
    """The clips one after another, as often as it takes. Each is encoded once."""
    path = bench.cache / f"english-{size[1]}p-{seconds}s.mp4"
    if path.exists():
        return path
    with whole_file(path) as scratch, av.open(f"file:{scratch}", "w") as container:
        video = container.add_stream("libx264", _RATE, {"crf": "23", "preset": "veryfast", "bf": "0"})
        video.codec_context.width, video.codec_context.height = size
        audio = container.add_stream("aac", SAMPLE_RATE, AAC_OPTIONS, layout="mono")
        packets, sounds = [], []
        for frame in islice(
            chain.from_iterable(Media(clip).frames(_RATE) for clip in clips), seconds * _RATE
        ):
            if frame.picture is not None and frame.sound is not None:
                packets += video.encode(
                    av.VideoFrame.from_ndarray(_letterboxed(frame.picture, *size), "rgb24")
                )
                sounds.append(frame.sound)
        packets += video.encode()
        for index, packet, sound in zip(range(seconds * _RATE), cycle(packets), cycle(sounds)):
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.is_keyframe = video, Fraction(1, _RATE), packet.is_keyframe
            copy.pts = copy.dts = index
            piece = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
            piece.sample_rate, piece.time_base, piece.pts = (
                SAMPLE_RATE,
                Fraction(1, SAMPLE_RATE),
                index * len(sound),
            )
            container.mux([copy, *audio.encode(piece)])
        container.mux(audio.encode())
    return path


def _letterboxed(picture: Picture, width: int, height: int) -> np.ndarray:
    scale = min(width / picture.width, height / picture.height)
    image = picture.resized(round(picture.width * scale), round(picture.height * scale))
    return np.pad(image, [(0, height - image.shape[0]), (0, width - image.shape[1]), (0, 0)])
