"""Log-probabilities become timed words."""
