"""Each corpus becomes one manifest and prepared crops."""
