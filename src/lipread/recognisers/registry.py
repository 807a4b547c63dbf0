"""Which recogniser reads which kind of model."""

from lipread.recognisers.attention import AttentionRecogniser
from lipread.recognisers.classifier import ClassifierRecogniser
from lipread.recognisers.ctc import CtcRecogniser
from lipread.recognisers.model import ModelRecogniser

# By the `head` in a model folder's description.
BY_HEAD: dict[str, type[ModelRecogniser]] = {
    "ctc": CtcRecogniser,
    "attention": AttentionRecogniser,
    "classes": ClassifierRecogniser,
}
