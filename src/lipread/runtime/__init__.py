"""Model folders, and the readers that run them."""
