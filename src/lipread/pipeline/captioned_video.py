"""A video with its transcript: as a subtitle track, or drawn on the picture."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import pysubs2
import regex
from av.filter import Graph
from av.stream import Disposition
from av.video.reformatter import Colorspace

from lipread.errors import LipreadError, MediaError
from lipread.files import StrPath, whole_file
from lipread.media.container import Encoded, MediaFile, main_stream
from lipread.media.fonts import choose_fonts
from lipread.media.picture import Picture, scaling
from lipread.media.remux import MILLISECOND, Packets, Remux, holds
from lipread.media.streams import timed_pictures
from lipread.text.captions import styled
from lipread.text.cueing import Caption
from lipread.text.formats import CAPTIONED_FORMATS
from lipread.text.transcript import Transcript

_TICK = Fraction(1, 90_000)
_UNSPECIFIED = 2  # FFmpeg's number for a colour matrix that is not named
# The line of Arial, for which the styles' sizes are chosen.
_USUAL_HEIGHT_EM = 1.12
# FFmpeg's own size for MP4's text, which players take to be of 288 lines.
_TIMED_TEXT_SIZE = 16


def check_captionable(source: Encoded | MediaFile, target: Path, *, burn: bool = False) -> None:
    """Refuse a video that cannot be written with captions. Call it before the reading, which may be long."""
    file, kind = source if isinstance(source, MediaFile) else MediaFile(source), target.suffix.lower()[1:]
    if kind not in CAPTIONED_FORMATS:
        raise LipreadError(
            f"{target}: the name of a captioned video must end in .{', .'.join(CAPTIONED_FORMATS)}"
        )
    with file.open() as container:
        picture = main_stream(container, "video")
        if picture is None or picture.codec_context is None:
            raise MediaError(f"{file.name}: there is no picture to put captions on; write subtitles instead")
        if not burn and not holds(kind, picture):
            other = "write a .mkv, or " if holds("mkv", picture) else ""
            codec = picture.codec_context.codec.canonical_name
            raise MediaError(
                f"{file.name}: a .{kind} file cannot hold its {codec} picture; {other}burn the captions in"
            )


def write_captioned_video(
    transcript: Transcript,
    source: Encoded,
    target: StrPath,
    *,
    burn: bool = False,
    overwrite: bool = True,
    progress: Callable[[float, float | None], None] | None = None,
) -> None:
    """Copy a video with a subtitle track, or with `burn`, encode it again with the captions drawn on.

    `progress` is given the seconds done, and any total. The file is written whole or not at all.
    """
    file, target = MediaFile(source), Path(target)
    check_captionable(file, target, burn=burn)
    kind = target.suffix.lower()[1:]
    try:
        with whole_file(target, overwrite=overwrite) as scratch, ExitStack() as stack:
            remux = Remux(file, scratch, kind, stack)
            if burn:
                _add_burnt_picture(
                    remux, transcript, Path(stack.enter_context(tempfile.TemporaryDirectory()))
                )
            else:
                remux.copy(remux.picture)
            remux.copy_the_rest()
            if not burn:
                _add_track(remux, transcript, kind)
            remux.write(progress or (lambda done, total: None))
    except av.FFmpegError as error:
        advice = "" if burn else "; burning the captions in may work"
        raise MediaError(f"{target}: cannot be made from {file.name} ({error.strerror}){advice}") from error


def _pictures(remux: Remux) -> Iterator[tuple[float, Picture]]:
    pictures = timed_pictures(remux.frames(remux.picture), remux.picture, remux.origin)
    if (first := next(pictures, None)) is None:
        raise MediaError(f"{remux.name}: its picture cannot be decoded")
    return chain([first], pictures)


def _add_track(remux: Remux, transcript: Transcript, kind: str) -> None:
    """Matroska gets SubStation, with its colours. MP4 holds only plain text."""
    if kind == "mkv":
        _, picture = next(_pictures(remux))
        script = styled(transcript.captions, picture.width / picture.height)
        cues = [
            (event.start, event.end, f"{number},0,{event.style},{event.name},0,0,0,,{event.text}".encode())
            for number, event in enumerate(script)
        ]
        script.clear()
    else:
        script, cues = pysubs2.SSAFile(), list(_timed_text(transcript.captions))
        script.styles["Default"].fontsize = _TIMED_TEXT_SIZE
    track: Any = remux.output.add_stream("ass" if kind == "mkv" else "mov_text")
    track.codec_context.subtitle_header = script.to_string("ass").encode()
    track.time_base = track.codec_context.time_base = MILLISECOND
    track.disposition = Disposition.default
    last_ms = (remux.source.duration or 0) // 1000  # a cue that ran on past it would lengthen the video

    def packets() -> Packets:
        for start, end, data in cues:
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = track, MILLISECOND, True
            packet.pts = packet.dts = start
            packet.duration = (min(end, last_ms) if start < last_ms else end) - start
            yield packet

    remux.add(packets())


def _timed_text(captions: Sequence[Caption]) -> Iterator[tuple[int, int, bytes]]:
    """MP4's samples, in milliseconds. They cannot overlap, so each holds all that is on screen."""
    waiting, shown = list(reversed(captions)), list[Caption]()
    for start, end in pairwise(sorted({time for each in captions for time in (each.start, each.end)})):
        shown = [each for each in shown if each.end > start]
        while waiting and waiting[-1].start <= start:
            shown.append(waiting.pop())
        if text := "\n".join(line for each in shown for line in each.lines).encode():
            yield round(start * 1000), round(end * 1000), len(text).to_bytes(2, "big") + text


def _add_burnt_picture(remux: Remux, transcript: Transcript, folder: Path) -> None:
    """The picture as a player shows it: upright, with square pixels, and each frame at its own time."""
    pictures = _pictures(remux)
    first = next(pictures)
    shown_width, shown_height = first[1].width, first[1].height
    width, height = shown_width + shown_width % 2, shown_height + shown_height % 2  # as H.264 needs
    script = styled(transcript.captions, width / height)
    (folder / "fonts").mkdir()
    for number, path in enumerate(_set_fonts(script, transcript.language)):
        shutil.copyfile(path, folder / "fonts" / f"{number}{path.suffix}")
    script.save(str(folder / "captions.ass"))

    stream = remux.output.add_stream(
        "libx264", remux.picture.guessed_rate or 25, {"crf": "18", "preset": "veryfast"}
    )
    encoder = stream.codec_context
    encoder.width, encoder.height, encoder.time_base = width, height, _TICK
    # A picture that names no colour matrix keeps its values, for players to take as they took the source's.
    is_named = remux.picture.codec_context.colorspace != _UNSPECIFIED
    if is_named:
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = Colorspace.ITU709
    graph = Graph()
    graph.link_nodes(
        graph.add_buffer(width=width, height=height, format=av.VideoFormat("rgb24"), time_base=_TICK),
        graph.add(
            "ass", filename=str(folder / "captions.ass"), fontsdir=str(folder / "fonts"), shaping="complex"
        ),
        graph.add("scale", out_color_matrix="bt709" if is_named else "bt601"),
        graph.add("format", "yuv420p"),
        graph.add("buffersink"),
    ).configure()

    def packets() -> Packets:
        latest = -1
        for time, picture in chain([first], pictures):
            if round(time / _TICK) > latest:
                region = scaling(picture.width / shown_width, picture.height / shown_height)
                frame = av.VideoFrame.from_ndarray(picture.sample(region, width, height, "rgb"), "rgb24")
                frame.pts = latest = round(time / _TICK)
                frame.time_base = _TICK
                graph.vpush(frame)
                yield from stream.encode(graph.vpull())
        yield from stream.encode()

    remux.add(packets())


def _set_fonts(script: pysubs2.SSAFile, language: str | None) -> set[Path]:
    """Name a font before each run of text, and return their files."""
    fonts = choose_fonts(chain.from_iterable(event.text.replace(r"\N", "") for event in script), language)
    for style in script.styles.values() if fonts else ():
        style.fontname = fonts[min(fonts)].family  # libass drops a cue that opens in a font that it lacks
    for event in script:
        size, font, text = script.styles[event.style].fontsize, None, ""
        for cluster in regex.findall(r"\\[N{}]|\X", event.text):
            own = fonts.get(cluster[-1] if cluster[0] == "\\" else cluster[0])
            # Spaces and punctuation stay in the font of the words round them.
            stays = font is not None and set(cluster) <= font.characters and not cluster[0].isalpha()
            if own is not None and own is not font and not stays and cluster != r"\N":
                font = own
                text += rf"{{\fn{font.family}\fs{size * font.height_em / _USUAL_HEIGHT_EM:.0f}}}"
            text += cluster
        event.text = text
    return {font.path for font in fonts.values()}
