"""The SwinLip encoder (Park, Park and Park, 2025). The defaults are the paper's."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn

from lipread.models.backends.conformer import ConformerSettings
from lipread.models.backends.kinds import Backend
from lipread.models.layers.basic import Dropout, Kernel
from lipread.models.video.landmarks import LandmarkReader, LandmarkReaderSettings, ShapeRegressor
from lipread.models.video.patch_stem import PatchStem
from lipread.models.video.swin import SwinStage
from lipread.models.video.trunk import Pass, Trunk, VideoFrontEnd, VideoSettings


class LandmarkBranchSettings(LandmarkReaderSettings):
    """A reader of landmarks that shares SwinLip's trunk."""

    # Its part in the features. Under a linear head, the two readings are multiplied in these proportions.
    share: float = Field(default=0.5, ge=0, le=1)


class SwinLipSettings(VideoSettings):
    """The SwinLip front end."""

    kind: Literal["swinlip"] = "swinlip"
    stem_width: PositiveInt = 24
    # Frames, height and width.
    stem_kernel: tuple[Kernel, Kernel, Kernel] = (3, 5, 5)
    patch_size: PositiveInt = 11
    base_dim: PositiveInt = 64
    depths: tuple[PositiveInt, ...] = Field(default=(2, 2, 6), min_length=1)
    window_sizes: tuple[PositiveInt, ...] = (4, 4, 2)
    heads: tuple[PositiveInt, ...] = (2, 4, 8)
    # The temporal module. With a depth of 0, `encoder` takes its place.
    temporal_dim: PositiveInt = 512
    temporal_depth: NonNegativeInt = 2
    temporal_heads: PositiveInt = 16
    temporal_kernel: Kernel = 31
    temporal_dropout: Dropout = 0.1
    # Not in the paper: the trunk also finds the lips' landmarks, and a second temporal module reads those.
    landmarks: LandmarkBranchSettings | None = None

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.view.height % self.patch_size or self.view.width % self.patch_size:
            raise ValueError(f"the view's sides must be multiples of patch_size, {self.patch_size}")
        if not len(self.depths) == len(self.window_sizes) == len(self.heads):
            raise ValueError("depths, window_sizes and heads need one entry each for every stage")
        if any((self.base_dim << stage) % heads for stage, heads in enumerate(self.heads)):
            raise ValueError(
                "each stage's width (base_dim, doubled at each stage) must be a multiple of its heads"
            )
        if self.temporal_dim % self.temporal_heads or self.temporal_dim % 2:
            raise ValueError("temporal_dim must be even and a multiple of temporal_heads")
        if self.temporal_depth and self.encoder != VideoSettings().encoder:
            raise ValueError("an encoder replaces the temporal module, so it needs temporal_depth = 0")
        if self.landmarks and (self.streaming or self.min_frames):
            raise ValueError("landmarks cannot go with streaming or min_frames")
        return self

    @property
    def temporal(self) -> Backend:
        if not self.temporal_depth:
            return self.encoder
        return ConformerSettings(
            width=self.temporal_dim,
            layers=self.temporal_depth,
            heads=self.temporal_heads,
            expansion=1,
            kernel=self.temporal_kernel,
            dropout=self.temporal_dropout,
            attention=not self.streaming,
            batch_norm=not self.streaming,
            causal=self.streaming,
        )

    def build(self) -> "SwinFrontEnd":
        return SwinFrontEnd(self)


class SwinFrontEnd(VideoFrontEnd):
    """The Swin trunk and its temporal module, with any reader of landmarks beside that."""

    def __init__(self, settings: SwinLipSettings) -> None:
        super().__init__(SwinTrunk(settings))
        branch = settings.landmarks
        self.landmarks = (
            LandmarkReader(ShapeRegressor(self.trunk.width), branch, self.width) if branch else None
        )
        self.landmark_share = branch.share if branch else 0.0

    def encode(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        encoded = super().encode(features, lengths)
        if self.landmarks is None or not self.landmark_share:
            return encoded
        by_shapes: Tensor = self.landmarks(features, lengths)
        return encoded + self.landmark_share * (by_shapes - encoded)


class SwinTrunk(Trunk):
    """SwinLip's stem and Swin stages, which give features for each frame."""

    def __init__(self, settings: SwinLipSettings) -> None:
        super().__init__(settings, settings.base_dim << len(settings.depths))
        self.stem = PatchStem(
            settings.channels,
            settings.stem_width,
            settings.stem_kernel,
            settings.patch_size,
            settings.base_dim,
        )
        self.stem_chunk = self.chunk_for(settings.stem_width / 4)
        self.patch_norm = nn.LayerNorm(settings.base_dim)
        self.stages = nn.Sequential()
        size = settings.view.height // settings.patch_size, settings.view.width // settings.patch_size
        for index, depth in enumerate(settings.depths):
            width = settings.base_dim << index
            stage = SwinStage(width, settings.heads[index], size, settings.window_sizes[index], depth)
            self.stages.append(stage)
            size = stage.merged_size
        self.final_norm = nn.LayerNorm(self.width)

    def passes(self) -> list[Pass]:
        stem = self.stem if self.training else self.stem.folded()
        return [Pass(stem, self.stem_chunk, self.stem.conv.kernel_size[0]), Pass(self._features, 32)]

    def _features(self, patches: Tensor) -> Tensor:
        tokens: Tensor = self.final_norm(self.stages(self.patch_norm(patches)))
        return tokens.mean(1)
