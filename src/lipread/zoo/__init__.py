"""Finding, fetching and opening a model by its name."""
