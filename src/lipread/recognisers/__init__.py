"""An utterance becomes timed words. Every kind of model does so through `protocol.Recogniser`."""
