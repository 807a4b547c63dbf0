"""faster-whisper in int8, in an environment of its own: MODE MODEL FILE... prints a line for each file."""

import sys

PEERS = ("faster-whisper==1.2.1",)
MODES = {
    "defaults": {},
    "english": {"language": "en"},
    "batched greedy": {"language": "en", "beam_size": 1},
}


def main(mode: str, folder: str, *paths: str) -> None:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(folder, device="cpu", compute_type="int8")
    reader = BatchedInferencePipeline(model) if mode == "batched greedy" else model
    for path in paths:
        segments, _ = reader.transcribe(path, word_timestamps=True, **MODES[mode])
        print(" ".join("".join(segment.text for segment in segments).split()))


if __name__ == "__main__":
    main(*sys.argv[1:])
