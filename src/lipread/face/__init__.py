"""Frames become face tracks and aligned mouth crops."""
