"""Random changes that make new training examples from old ones."""
