"""One file per command. Each has a Typer `app`, and imports what is slow only when it runs."""
