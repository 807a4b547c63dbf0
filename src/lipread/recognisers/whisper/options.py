"""Whisper's tuning values."""

from dataclasses import dataclass, fields

from lipread.errors import LipreadError


@dataclass(frozen=True)
class WhisperOptions:
    """How Whisper's readings are searched for and checked. `PipelineOptions` takes them as `whisper`."""

    # Unless the user gives a beam size.
    beam_size: int = 3
    # A hypothesis that falls this far behind the best, in log-probability, is dropped to save time.
    beam_margin: float = 4.0
    # Whisper pads sound to 30 s. After the first 2 s of padding, one frame in this many is encoded.
    padding_stride: int = 4
    # A language is tried if Whisper gives it this probability, and a sentence's is doubted if it has less.
    min_language_probability: float = 0.25
    # In log-probability, what it costs to leave the language spoken so far.
    language_change_cost: float = 2.0
    # Whisper cannot count far, so repeats that fill this many tokens are read again in parts.
    loop_tokens: int = 12
    # Words that have less voice than this on average were not said.
    min_word_s: float = 0.05
    # This much voice with no word in it is read again.
    min_missed_s: float = 1.0
    # A weak reading is dropped if Whisper gives this probability to silence, or to a note such as "[Music]".
    no_speech_probability: float = 0.5
    # A pause this long ends a sentence, whatever the punctuation.
    sentence_pause_s: float = 1.25
    # The mean probability of a sentence's words from which it is `sure`.
    min_confidence: float = 0.45

    def __post_init__(self) -> None:
        for field in fields(self):
            if not (value := getattr(self, field.name)) >= (least := 1 if field.type is int else 0):
                raise LipreadError(f"Whisper's {field.name} must be {least} or more, not {value}")
