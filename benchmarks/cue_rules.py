"""How many cues of the default SRT break each rule of subtitling, and whether `prepare` reads them back.

python -m benchmarks.cue_rules [FOLDER...]

Each video is transcribed once. Delete `transcripts` in the benchmarks' cache after the reading has changed.
"""

import argparse
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path

import pysubs2
from pydantic import TypeAdapter

import lipread
from benchmarks.harness import Bench
from lipread.corpora.cues import spoken_cues
from lipread.corpora.speech import spoken_text
from lipread.files import write_text
from lipread.text.subtitles import parse_cues

_STORED = TypeAdapter(lipread.Transcript)
_reader = cache(lipread.load)


def transcript_of(bench: Bench, video: Path) -> lipread.Transcript:
    """What the default model reads in a video."""
    path = bench.cache / "transcripts" / video.relative_to(bench.shared).with_suffix(".json")
    if not path.exists():
        write_text(path, _STORED.dump_json(_reader().transcribe(video)).decode())
    return _STORED.validate_json(path.read_bytes())


def faults(transcript: lipread.Transcript) -> Counter[str]:
    """Counts of cues, as a player reads them. The limits are stated here again, to check the writer's."""
    cues = pysubs2.SSAFile.from_string(transcript.to_srt(), "srt")
    counts = Counter({"Cues": len(cues)})
    for cue in cues:
        lines = cue.plaintext.split("\n")
        counts["Under 5/6 s or over 7 s"] += not 5000 / 6 <= cue.duration <= 7000
        counts["Over two lines of 42"] += len(lines) > 2 or max(map(len, lines)) > 42
        counts["Over 20 characters a second"] += sum(map(len, lines)) > 20 * cue.duration / 1000
    counts["Gap under two frames"] = sum(b.start - a.end < 2000 / 24 for a, b in pairwise(cues))
    return counts


def is_misread(transcript: lipread.Transcript) -> bool:
    """Whether `prepare folder` would lose a letter of the SRT, or give one to another speaker."""
    said = [
        (transcript.label(segment), letter)
        for segment in transcript.segments
        if segment.sure
        for letter in spoken_text(segment.text).replace(" ", "")
    ]
    read = [
        (cue.speaker, letter)
        for cue in spoken_cues(parse_cues(transcript.to_srt()))
        if not cue.fault
        for letter in cue.text.replace(" ", "")
    ]
    return said != read


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=["vlogs/test", "english/test", "english/scenes"])
    bench = Bench()
    for number, folder in enumerate(parser.parse_args().folders):
        counts = Counter[str]()
        for video in sorted((bench.shared / "data" / folder).glob("*.mp4")):
            transcript = transcript_of(bench, video)
            counts.update(faults(transcript))
            counts["Files that read back wrongly"] += is_misread(transcript)
        if not number:
            print(f"| Videos | {' | '.join(counts)} |\n|---{'|---' * len(counts)}|")
        print(f"| `{folder}` | {' | '.join(map(str, counts.values()))} |", flush=True)


if __name__ == "__main__":
    main()
