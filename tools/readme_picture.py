"""Draw the README's picture from a real reading of the bundled sample: `python tools/readme_picture.py`."""

from pathlib import Path

import matplotlib.pyplot as plt

import lipread
from lipread.face.clip import read_clip
from lipread.face.settings import CropSettings
from lipread.media.decode import Media

RATE = 25


def main() -> None:
    [segment] = lipread.load("grid").transcribe(lipread.SAMPLE, modality="video").segments
    crops = read_clip(lipread.SAMPLE, CropSettings(), RATE).video
    pictures = [frame.picture for frame in Media(lipread.SAMPLE).frames(RATE, sound=False)]
    face, count = pictures[round(segment.words[0].end * RATE) - 2], len(segment.words)
    figure, (whole, *mouths) = plt.subplots(
        1, 1 + count, figsize=(10, 2.1), width_ratios=[2.2] + [1] * count, layout="constrained"
    )
    whole.imshow(face.resized(face.width, face.height))
    whole.set_xlabel("a video with no sound", fontsize=11)
    for axes, word in zip(mouths, segment.words, strict=True):
        axes.imshow(crops[round((word.start + word.end) / 2 * RATE)], cmap="gray", vmin=0, vmax=255)
        axes.set_title(f"{word.start:.2f} s", fontsize=9, color="grey")
        axes.set_xlabel(word.word, fontsize=17)
    plt.setp([whole, *mouths], xticks=[], yticks=[])
    figure.savefig(Path(__file__).parents[1] / "docs/images/reading.png", dpi=90)


if __name__ == "__main__":
    main()
