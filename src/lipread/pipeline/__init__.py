"""Face tracks and sound go through a recogniser and become a transcript, from files and from live streams."""
