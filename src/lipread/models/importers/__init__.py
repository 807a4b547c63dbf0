"""Other projects' checkpoints become model folders. A family is a key map and a configuration."""

CAVEAT = (
    "The importers are verified against the original code on synthetic weights, and not yet on the released "
    "files. An imported model's scores are its authors', and its confidence is not calibrated by us."
)
