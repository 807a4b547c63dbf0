"""Whether a voice is heard, whether the lips move, whether the two are in step, and where utterances end."""
