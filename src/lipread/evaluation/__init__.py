"""A model and prepared data become scores and plots."""
