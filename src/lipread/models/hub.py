"""Loading other people's models through the transformers library."""

from collections.abc import Iterator
from contextlib import contextmanager

import transformers

from lipread.errors import ModelError


@contextmanager
def loading_from_hub(name: str, purpose: str) -> Iterator[None]:
    """Keep the library quiet, and turn its failures into one line."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"{name}: cannot be loaded as {purpose}: {cause}") from error
