"""A drawn face that speaks any sentence, for the demo and for tests. No accuracy figure comes from it."""

from lipread.drawing.clip import FRAME_RATE, DrawnClip, render, write_clip

__all__ = ["FRAME_RATE", "DrawnClip", "render", "write_clip"]
