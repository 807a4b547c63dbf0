"""faster-whisper in int8, in an environment of its own: MODE MODEL OUTPUT FILE... writes a line for each."""

import sys
from pathlib import Path

# It opens files with an argument that PyAV 19 removed.
PEERS = ("faster-whisper==1.2.1", "av<19")
MODES = {
    "defaults": {},
    "batched greedy": {"language": "en", "beam_size": 1},
}


def main(mode: str, folder: str, output: str, *paths: str) -> None:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(folder, device="cpu", compute_type="int8")
    reader = BatchedInferencePipeline(model) if mode == "batched greedy" else model
    lines = []
    for path in paths:
        segments, _ = reader.transcribe(path, word_timestamps=True, **MODES[mode])
        lines.append(" ".join("".join(segment.text for segment in segments).split()) + "\n")
    Path(output).write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
