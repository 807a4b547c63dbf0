"""Batches, augmentation, recipes and the one training loop."""
