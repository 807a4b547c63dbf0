"""Face numbers and frames tracked in each real clip: `python -m benchmarks.tracking_accuracy`."""

import argparse
from pathlib import Path

from benchmarks.harness import Bench
from lipread.face.mouths import MouthTracker
from lipread.face.settings import CropSettings
from lipread.media.decode import Media

# Clips that show more than one person's face. They were model-labelled, from a dozen pictures of each.
SEVERAL_PEOPLE = {
    "english/tune": {"01", "02", "05", "06", "14", "18", "19", "20"},
    "english/test": {"01", "07", "09", "14", "18"},
    "english/studio": set(),
    "vlogs/tune": set(),
    "vlogs/test": set(),
}


def track(path: Path) -> tuple[int, int, int, int]:
    """The face numbers, the frames, those that have a face, and those in which it is only bridged."""
    numbers: set[int] = set()
    frames = tracked = bridged = 0
    for frame in MouthTracker(CropSettings(), 25).track(Media(path).frames(25, sound=False, threads=1)):
        numbers.update(frame.mouths)
        frames, tracked = frames + 1, tracked + bool(frame.mouths)
        bridged += bool(frame.mouths) and all(mouth.bridged for mouth in frame.mouths.values())
    return len(numbers), frames, tracked, bridged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "splits", nargs="*", default=["english/test", "vlogs/test"], help=", ".join(SEVERAL_PEOPLE)
    )
    print("| Clip | People | Face numbers | Frames tracked | Bridged |\n|---|---|---|---|---|")
    alone = []
    for split in parser.parse_args().splits:
        for path in sorted((Bench().shared / "data" / split).glob("*.mp4")):
            numbers, frames, tracked, bridged = result = track(path)
            several = path.stem in SEVERAL_PEOPLE[split]
            alone += [] if several else [result]
            people, shares = (
                "several" if several else "one",
                f"{tracked / frames:.1%} | {bridged / frames:.1%}",
            )
            print(f"| {split}/{path.stem} | {people} | {numbers} | {shares} |", flush=True)
    numbers, frames, tracked, bridged = zip(*alone, strict=True)
    print(
        f"\n{numbers.count(1)} of {len(alone)} one-person clips have one number. "
        f"{sum(tracked) / sum(frames):.1%} of their frames are tracked, "
        f"{sum(bridged) / sum(frames):.1%} by bridging."
    )


if __name__ == "__main__":
    main()
