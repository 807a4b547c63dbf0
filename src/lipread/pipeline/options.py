"""The pipeline's settings, which `lipread.load` takes as `pipeline`."""

from dataclasses import dataclass

from lipread.activity.active_speaker import ActivityOptions
from lipread.activity.endpointing import EndpointingOptions
from lipread.face.options import TrackingOptions
from lipread.pipeline.text_search import TextSearchOptions
from lipread.recognisers.whisper.options import WhisperOptions


@dataclass(frozen=True)
class PipelineOptions:
    """The tuning values of every step, from tracking faces to reading words."""

    # None leaves it to the recogniser.
    endpointing: EndpointingOptions | None = None
    activity: ActivityOptions = ActivityOptions()
    text_search: TextSearchOptions = TextSearchOptions()
    # How much input arrives between two readings of the held frames.
    file_step_s: float = 10.0
    live_step_s: float = 0.08
    # Live, a slow model is run less often, so that it takes at most this share of the time.
    max_live_load: float = 0.3
    # Activity is known to be speech only this long after it begins.
    onset_delay_s: float = 0.3
    # An utterance with this much activity deserves a guess, even from a model that sees no word in it.
    min_guess_s: float = 0.6
    # One that gives no words is reported as unsure from this much activity, or this share of a short input.
    min_unread_s: float = 0.4
    min_unread_share: float = 0.25
    # Two readings that overlap by less are of different speech.
    min_overlap_s: float = 0.2
    tracking: TrackingOptions = TrackingOptions()
    whisper: WhisperOptions = WhisperOptions()
