"""Reading with a run's folder, through an export that is kept in it. Importing this needs no PyTorch."""

import hashlib
import logging
import shutil
from pathlib import Path

from lipread.errors import ModelError, needs_extra

log = logging.getLogger(__name__)

EXPORTS_FOLDER = ".exports"


def current_export(run: Path) -> Path:
    """What `lipread export` would write now. It is made again only when the best checkpoint has changed."""
    if not (run / "best.pt").is_file():
        raise ModelError(f"{run}: this run has no best checkpoint yet")
    with (run / "best.pt").open("rb") as weights:
        folder = run / EXPORTS_FOLDER / hashlib.file_digest(weights, "sha256").hexdigest()[:16]
    if folder.is_dir():
        return folder
    from filelock import FileLock

    with needs_extra("train", "reading with a training run"):
        from lipread.training.exporting import export_run
    with FileLock(run / f"{EXPORTS_FOLDER}.lock"):
        if not folder.is_dir():
            log.info("exporting the best checkpoint of %s", run)
            shutil.rmtree(folder.parent, ignore_errors=True)
            # Given as a model, a run is data like any model, and chooses no code to import.
            export_run(run, folder, import_classes=False, name=run.resolve().name)
    return folder
