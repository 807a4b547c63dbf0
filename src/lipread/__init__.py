"""Turn video of a talking face into text."""
