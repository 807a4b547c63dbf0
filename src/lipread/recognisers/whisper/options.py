"""Whisper's tuning values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WhisperOptions:
    # Whisper pads sound to 30 s. Past the first `dense_padding_s`, one frame in `padding_stride` is encoded.
    dense_padding_s: float = 2.0
    padding_stride: int = 4

    # A language is tried if Whisper gives it this probability. The one spoken so far is always tried.
    min_language_probability: float = 0.1
    # Rival languages are judged on this many tokens of their readings.
    trial_tokens: int = 24
    # In log-probability, what it costs to leave the language spoken so far.
    language_change_cost: float = 2.0

    # Unless a beam is given, decoding is greedy but for short windows, which have little context to go on.
    short_window_s: float = 8.0
    short_window_beam_size: int = 4
    # A wider beam is narrowed to this: it would cost much and find nothing better.
    max_beam_size: int = 10
    # Decoding has looped once a phrase has come this many times running, and filled this many tokens.
    loop_copies: int = 3
    loop_tokens: int = 24
    # Words that average less than this were not said: a repeat of the phrase before, or a whole sentence.
    min_word_s: float = 0.05
    # Word times ignore differences in attention well below this, as in frames that no token listens to.
    attention_floor: float = 0.01
    # A word lasts at most `max_word_s`, and `max_letter_s` more for each byte of its spelling.
    max_word_s: float = 0.6
    max_letter_s: float = 0.08
    # Punctuation takes the end of the word before it, which gets up to this much back.
    word_tail_s: float = 0.14
    # This much voice with no word in it is read again by itself, up to this many times.
    min_missed_s: float = 1.5
    max_rereads: int = 3

    # A window is in doubt if Whisper gives this probability to silence, or to a note such as "[Music]".
    no_speech_probability: float = 0.6
    annotation_probability: float = 0.2
    # Its reading then stands only if its tokens average this, and its words fill this share of the voice.
    min_log_probability: float = -1.0
    min_coverage: float = 0.3
    # A pause this long ends a sentence, whatever the punctuation.
    sentence_pause_s: float = 1.5
    # The mean probability of a sentence's words from which it is `sure`.
    min_confidence: float = 0.15
