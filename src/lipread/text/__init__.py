"""Tokens, normalisation, scoring and subtitles."""
