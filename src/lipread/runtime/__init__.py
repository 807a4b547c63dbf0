"""Model folders, and running their graphs."""
