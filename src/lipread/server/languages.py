"""Honouring `languages[]`: the speech is in one or another of a few languages."""

from collections.abc import Sequence
from dataclasses import replace

from lipread.recognisers.protocol import Recogniser, State, Utterance
from lipread.text.languages import language_code
from lipread.text.segments import Segment


class AmongLanguages:
    """Keeps a recogniser to some languages, given as tags.

    A sentence that it takes for any other is read again in each of these, and the surest reading stands.
    """

    def __init__(self, recogniser: Recogniser, tags: Sequence[str]) -> None:
        self._recogniser, self._tags, self.spec = recogniser, tags, recogniser.spec

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        """The sentences of an utterance, each in one of the languages."""
        allowed = {None, *map(language_code, self._tags)}
        return [
            segment
            for found in self._recogniser.recognise(utterance, state)
            for segment in ([found] if found.language in allowed else self._read_again(utterance, found))
        ]

    def _read_again(self, utterance: Utterance, stray: Segment) -> list[Segment]:
        rate = self.spec.frame_rate
        part = slice(max(int(stray.start * rate), 0), int(stray.end * rate) + 1)
        alone = replace(utterance, frames=utterance.frames[part], active=utterance.active[part], lips=None)
        readings = (self._recogniser.recognise(replace(alone, language=tag), {}) for tag in self._tags)
        best = max(readings, key=lambda found: min((each.confidence for each in found), default=0))
        # Heard speech must lie in a segment, even if none of the languages fits it.
        return [each.shifted(part.start / rate) for each in best] or [
            replace(stray, sure=False, confidence=0)
        ]
