"""What to tell someone whose video has speech in it, but gave little or no text."""

from lipread.pipeline.reader import Reader
from lipread.runtime.folder import ModelInfo
from lipread.text.transcript import Transcript


def advice(info: ModelInfo | None, transcript: Transcript) -> str | None:
    """One line, if most of the speech was unsure. `info` is None for a phrase book."""
    if 2 * sum(segment.sure for segment in transcript.segments) >= len(transcript.segments):
        return None
    if info is None:
        return "none of these phrases; if you meant one, give it another take (lipread phrases add)"
    domain = f", and reads only this: {' '.join(info.domain.split()).rstrip('.')}" if info.domain else ""
    return (
        f"the model {info.name} is not sure of this speech{domain}. Try your own phrases (lipread phrases "
        "enroll), adapting it to the speaker (lipread adapt), or an open-vocabulary model (lipread models)"
    )


class Adviser:
    """Gives the advice in full once, and briefly after that."""

    def __init__(self, reader: Reader) -> None:
        self._info = reader.info if reader.matcher is None else None
        self._given = False

    def on(self, transcript: Transcript) -> str | None:
        line = advice(self._info, transcript)
        if line and self._given:
            return "none of these phrases" if self._info is None else "not sure of this speech"
        self._given |= line is not None
        return line
