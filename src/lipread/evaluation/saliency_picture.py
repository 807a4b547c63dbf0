"""An explanation as one picture. OpenCV draws it, since the plain install has no matplotlib."""

import cv2
import numpy as np

from lipread.arrays import Floats, Pixels
from lipread.evaluation.saliency import Explanation, WordSaliency
from lipread.text.line_breaks import one_line
from lipread.text.tokens import BLANK

Colour = tuple[int, int, int]

# In pixels. From the left come the labels, the timeline, and a few mouths for each word.
LABELS, TIMELINE, MOUTH, GAP, LINE = 130, 780, 104, 6, 18
MOUTHS_A_WORD, STRIP_MOUTHS = 3, 15
MOST_TOKENS, FAINTEST_TOKEN, MOST_CLASSES = 30, 0.15, 5
# In nats. A word that nothing moves by this much is drawn faintly, and its noise is not magnified.
LEAST_SCALE = 0.5
INK, GREY, PALE, WHITE = (30, 30, 30), (120, 120, 120), (232, 236, 242), (255, 255, 255)
BLUE, HEAT = (25, 85, 170), (255, 60, 0)
STREAMS = {"video": ("lips", HEAT), "audio": ("sound", BLUE)}


def draw_explanation(explanation: Explanation, start_s: float = 0) -> Pixels:
    """RGB: the emissions over the clip's frames, and then a row for each word. Times begin at `start_s`."""
    text = " ".join(word.span.word for word in explanation.words) or "no word"
    parts = [_heading(f"{explanation.model} reads: {text}", size=0.62)]
    if explanation.probabilities.ndim == 2:
        parts += [_heading("Emissions: the probability of each token in each frame"), _emissions(explanation)]
    else:
        parts += [_heading("The likeliest classes"), _classes(explanation)]
    parts += [_frames(explanation), _seconds(explanation, start_s)]
    seen = "" if explanation.sample.video is None else "The pixels that it rested on"
    if explanation.words:
        parts.append(
            _heading("The frames that each word rested on. Grey marks where it was read", beside=seen)
        )
    return np.vstack([*parts, *(_word(explanation, word, start_s) for word in explanation.words)])


def _emissions(explanation: Explanation) -> Pixels:
    probabilities = explanation.probabilities
    peaks = probabilities.max(0)
    strong = [at for at in np.argsort(-peaks)[:MOST_TOKENS] if peaks[at] >= FAINTEST_TOKEN and at != BLANK]
    tokens = [BLANK, *sorted(strong, key=lambda at: (probabilities[:, at] >= peaks[at] / 2).argmax())]
    canvas = _canvas(LINE * len(tokens) + GAP)
    for row, token in enumerate(tokens):
        cells = canvas[row * LINE : (row + 1) * LINE - 1, LABELS : LABELS + TIMELINE]
        cells[:] = _tint(np.array(PALE), GREY if token == BLANK else BLUE, _stretch(probabilities[:, token]))
        _label(canvas, explanation.tokens[token].strip() or "<space>", (row + 1) * LINE - 5)
    return canvas


def _classes(explanation: Explanation) -> Pixels:
    best = np.argsort(-explanation.probabilities)[:MOST_CLASSES]
    canvas = _canvas(LINE * len(best) + GAP)
    for row, at in enumerate(best):
        probability, baseline = explanation.probabilities[at], (row + 1) * LINE - 5
        canvas[row * LINE : (row + 1) * LINE - 2, LABELS : LABELS + round(probability * TIMELINE)] = BLUE
        _label(canvas, explanation.tokens[at], baseline)
        _write(canvas, f"{probability:.0%}", LABELS + round(probability * TIMELINE) + GAP, baseline)
    return canvas


def _frames(explanation: Explanation) -> Pixels:
    """Mouths at even steps along the timeline or, with no picture, the sound's level."""
    video, audio, side = explanation.sample.video, explanation.sample.audio, TIMELINE // STRIP_MOUTHS
    canvas = _canvas(side)
    _label(canvas, "sound" if video is None else "mouth", side // 2 + 4)
    if video is not None:
        for place in range(STRIP_MOUTHS):
            frame = video[int((place + 0.5) * len(video) / STRIP_MOUTHS)]
            _paste(canvas, _rgb(frame), LABELS + place * side, side - 1)
    elif audio is not None:
        levels = np.array([np.abs(part).max(initial=0) for part in np.array_split(audio, TIMELINE)])
        _bars(canvas, levels / max(levels.max(), 1e-6), GREY)
    return canvas


def _seconds(explanation: Explanation, start_s: float) -> Pixels:
    canvas, duration = _canvas(LINE + GAP), _frame_count(explanation) / explanation.frame_rate
    for second in np.arange(0, duration, 0.5 if duration <= 6 else 1):
        left = LABELS + round(second / duration * TIMELINE)
        canvas[:GAP, left] = GREY
        _write(canvas, f"{start_s + second:g} s", left + 3, LINE - 2, GREY)
    return canvas


def _word(explanation: Explanation, word: WordSaliency, start_s: float) -> Pixels:
    canvas, frames = _canvas(MOUTH + GAP), _frame_count(explanation)
    start, stop = (np.clip(at, 0, frames) * TIMELINE // frames for at in (word.span.start, word.span.stop))
    canvas[:MOUTH, LABELS + start : LABELS + stop] = PALE
    most, height = max(falls.max() for falls in word.frames.values()), MOUTH // len(word.frames)
    for row, (stream, falls) in enumerate(word.frames.items()):
        (name, colour), lane = STREAMS[stream], canvas[row * height : (row + 1) * height]
        _bars(lane, _stretch(falls) / max(most, LEAST_SCALE), colour)
        _write(lane, f"{name}, up to {max(falls.max(), 0):.1f} nats", LABELS + 2, LINE - 4, GREY)
    _label(canvas, word.span.word, MOUTH // 2 + 6, size=0.62)
    if (video := explanation.sample.video) is not None and word.pixels is not None:
        heat = np.clip(word.pixels / max(word.pixels.max(), LEAST_SCALE), 0, 1) ** 2
        span = word.weightiest_frames("video")
        for place, frame in enumerate(np.linspace(span[0], span[-1], MOUTHS_A_WORD).round().astype(int)):
            left = LABELS + TIMELINE + GAP + place * (MOUTH + GAP)
            _paste(canvas, _tint(_rgb(video[frame]), HEAT, 0.6 * heat), left, MOUTH)
            _write(canvas, f"{start_s + frame / explanation.frame_rate:.2f} s", left + 3, LINE - 4, WHITE)
    return canvas


def _frame_count(explanation: Explanation) -> int:
    return explanation.sample.frames(explanation.frame_rate)


def _canvas(height: int) -> Pixels:
    return np.full((height, LABELS + TIMELINE + GAP + MOUTHS_A_WORD * (MOUTH + GAP), 3), WHITE, np.uint8)


def _heading(text: str, size: float = 0.45, beside: str = "") -> Pixels:
    canvas = _canvas(LINE + 2 * GAP)
    _write(canvas, text, LABELS, LINE + 3, size=size)
    _write(canvas, beside, LABELS + TIMELINE + GAP, LINE + 3, size=size)
    return canvas


def _stretch(values: Floats) -> Floats:
    """A value for each frame gives one for each column of the timeline."""
    return values[np.arange(TIMELINE) * len(values) // TIMELINE]


def _bars(lane: Pixels, heights: Floats, colour: Colour) -> None:
    timeline = lane[:, LABELS : LABELS + TIMELINE]
    timeline[np.arange(len(lane))[::-1, None] < heights * (len(lane) - LINE)] = colour
    timeline[-1] = GREY


def _tint(base: Pixels, colour: Colour, strength: Floats) -> Pixels:
    tinted: Pixels = (base + strength[..., None] * (np.array(colour, np.float32) - base)).astype(np.uint8)
    return tinted


def _rgb(frame: Pixels) -> Pixels:
    return frame if frame.ndim == 3 else np.repeat(frame[..., None], 3, 2)


def _paste(canvas: Pixels, image: Pixels, left: int, side: int) -> None:
    """Scaled to fit a square of this side."""
    height, width = (max(each * side // max(image.shape[:2]), 1) for each in image.shape[:2])
    canvas[:height, left : left + width] = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _label(canvas: Pixels, text: str, baseline: int, size: float = 0.45) -> None:
    """Against the timeline's left end, and smaller if it would not fit."""
    (width, _), _ = cv2.getTextSize(one_line(text), cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    shrink = min(1, (LABELS - 2 * GAP) / max(width, 1))
    _write(canvas, text, LABELS - GAP - round(width * shrink), baseline, size=size * shrink)


def _write(
    canvas: Pixels, text: str, left: int, baseline: int, colour: Colour = INK, size: float = 0.45
) -> None:
    cv2.putText(
        canvas, one_line(text), (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA
    )
