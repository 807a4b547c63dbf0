"""The default model: one recogniser for ordinary speech and one for the lips, as a single recogniser."""

from dataclasses import replace

from lipread.recognisers.protocol import Parts, Recogniser, State, Utterance
from lipread.text.segments import Segment


class AutoRecogniser:
    """Hears with `speech`. Input that holds no speech is left to `lips`."""

    def __init__(self, name: str, lips: Recogniser, speech: Recogniser) -> None:
        self._speech = speech
        self.spec = replace(speech.spec, name=name, parts=Parts(lips, speech))

    def recognise(self, utterance: Utterance, state: State) -> list[Segment]:
        return self._speech.recognise(utterance, state)
