"""Which recogniser reads which kind of model."""

from collections.abc import Callable

from lipread.recognisers.attention import AttentionRecogniser
from lipread.recognisers.classifier import ClassifierRecogniser
from lipread.recognisers.ctc import CtcRecogniser
from lipread.recognisers.hub_ctc import HubCtcRecogniser
from lipread.recognisers.model import ModelRecogniser
from lipread.recognisers.protocol import Recogniser
from lipread.recognisers.whisper.recogniser import WhisperRecogniser

# By the `head` in a model folder's description.
BY_HEAD: dict[str, type[ModelRecogniser]] = {
    "ctc": CtcRecogniser,
    "attention": AttentionRecogniser,
    "classes": ClassifierRecogniser,
}

# Other people's models, by the `model_type` in their config.json. Any that is not listed is tried as "ctc".
# Each takes a name, a function that gives its folder, the `ReadOptions`, `device` and `threads`.
BY_FAMILY: dict[str, Callable[..., Recogniser]] = {
    "whisper": WhisperRecogniser,
    "ctc": HubCtcRecogniser,
}
