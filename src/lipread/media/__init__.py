"""A file or a camera becomes frames and sound on one clock."""
