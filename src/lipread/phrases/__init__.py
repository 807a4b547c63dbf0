"""One person's own phrases, recognised from a few takes with no network and no training."""
