"""PyTorch modules become the folders that the runtime reads."""

from lipread.models.export.folder import write_model_folder

__all__ = ["write_model_folder"]
