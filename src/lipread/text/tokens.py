"""Text to token ids and back: characters, whole words, SentencePiece pieces or class names."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from lipread.errors import LipreadError, needs_extra
from lipread.text.normalise import normalise

TokenKind = Literal["characters", "words", "pieces", "classes"]

BLANK = 0
BLANK_TOKEN = "<blank>"
WORD_MARK = "\u2581"
DEFAULT_PIECES = 1000
_SPECIAL = re.compile(r"<.+>")


class Tokenizer:
    """Token 0 is the CTC blank, except among classes. Tokens such as `<unk>` and `<eos>` spell nothing.

    Text is normalised on the way in and lower case on the way out, whatever the case of the tokens.
    """

    def __init__(self, kind: TokenKind, tokens: Sequence[str]) -> None:
        self.kind = kind
        self.tokens = tuple(tokens)
        # What each token adds to the text. One that begins a word begins with a space.
        self.spellings = tuple(self._spelling(index, token) for index, token in enumerate(self.tokens))
        self._ids = {text: index for index, text in reversed(list(enumerate(self.spellings))) if text}
        self._longest = max(map(len, self._ids), default=0)

    @classmethod
    def from_texts(cls, kind: TokenKind, texts: Iterable[str], size: int | None = None) -> "Tokenizer":
        """The tokens that spell `texts`. `size` is the most pieces to learn, counting the blank."""
        if kind == "classes":
            return cls(kind, sorted(set(texts)))
        lines = [line for line in map(normalise, texts) if line]
        if not lines:
            raise LipreadError("there is no text to take tokens from")
        if kind == "pieces":
            return cls(kind, [BLANK_TOKEN, *_learn_pieces(lines, size or DEFAULT_PIECES)])
        if kind == "words":
            return cls(kind, [BLANK_TOKEN, *sorted({word for line in lines for word in line.split()})])
        return cls(kind, [BLANK_TOKEN, *sorted({" "}.union(*lines))])

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def space(self) -> int | None:
        """The token that parts words, if they are spelt in characters."""
        return self._ids.get(" ") if self.kind == "characters" else None

    def encode(self, text: str) -> list[int]:
        """The fewest tokens that spell `text`. Raises `LipreadError` if there are none."""
        if self.kind == "classes":
            if text not in self._ids:
                raise LipreadError(f"{text!r} is not one of the model's classes")
            return [self._ids[text]]
        ids: list[int] = []
        for word in normalise(text).split():
            if ids and self.space is not None:
                ids.append(self.space)
            ids += self._encode_word(word)
        return ids

    def decode(self, ids: Iterable[int]) -> str:
        if self.kind == "classes":
            return " ".join(self.tokens[index] for index in ids)
        return " ".join("".join(self.spellings[index] for index in ids).split())

    def lattice(self, word: str) -> list[tuple[int, int, int]]:
        """Every way to spell a normalised word, as `(from, to, token)` steps in order of `from`.

        Each step lies on a path from 0 to the greatest `to`.
        """
        text = word if self.kind == "characters" else f" {word}"
        steps = list(self._matches(text))
        reached = {0}
        for start, stop, _ in steps:
            if start in reached:
                reached.add(stop)
        if len(text) not in reached:
            raise LipreadError(f"the model's tokens cannot spell {word!r}")
        useful = {len(text)}
        for start, stop, _ in reversed(steps):
            if stop in useful:
                useful.add(start)
        return [step for step in steps if step[0] in reached and step[1] in useful]

    def _encode_word(self, word: str) -> list[int]:
        best: dict[int, list[int]] = {0: []}
        for start, stop, token in self.lattice(word):
            if stop not in best or len(best[start]) + 1 < len(best[stop]):
                best[stop] = [*best[start], token]
        return best[max(best)]

    def _matches(self, text: str) -> Iterator[tuple[int, int, int]]:
        for start in range(len(text)):
            for stop in range(start + 1, min(len(text), start + self._longest) + 1):
                if (token := self._ids.get(text[start:stop])) is not None:
                    yield start, stop, token

    def _spelling(self, index: int, token: str) -> str:
        if self.kind == "classes":
            return token
        if token == "<space>":
            return " "
        if index == BLANK or _SPECIAL.fullmatch(token):
            return ""
        text = token.lower().replace(WORD_MARK, " ")
        return f" {text}" if self.kind == "words" else text


def _learn_pieces(lines: list[str], size: int) -> list[str]:
    with needs_extra("train", "learning SentencePiece tokens"):
        import sentencepiece

    needed = len({" "}.union(*lines)) + 1
    if size < needed:
        raise LipreadError(f"{size} pieces are too few: the characters of this text alone take {needed}")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        max_sentence_length=1 << 20,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(index) for index in range(1, processor.get_piece_size())]
